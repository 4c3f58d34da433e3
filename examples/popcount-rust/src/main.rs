//! Count the set bits of standard input. From v2 on, that is one instruction a byte.

use std::io::{self, Read};

const LEVEL: u8 = 1
    + cfg!(target_feature = "sse4.2") as u8
    + cfg!(target_feature = "avx2") as u8
    + cfg!(target_feature = "avx512f") as u8;

fn main() -> io::Result<()> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let bits: u64 = input.iter().map(|byte| u64::from(byte.count_ones())).sum();
    println!("x86-64-v{LEVEL}: {bits} bits");
    Ok(())
}
