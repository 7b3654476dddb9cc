mod digest;
mod yaml;

fn main() {}
