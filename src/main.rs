mod digest;

fn main() {}
