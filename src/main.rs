mod chart;
mod digest;
mod yaml;

fn main() {}
