use std::arch::x86_64::*;
use std::hint::black_box;

#[inline(never)]
#[target_feature(enable = "avx2")]
unsafe fn wide(values: &[i32; 8]) -> i32 {
    let vector = _mm256_loadu_si256(values.as_ptr().cast());
    _mm256_extract_epi32(black_box(_mm256_add_epi32(vector, vector)), 0)
}

#[inline(never)]
fn plain(values: &[i32; 8]) -> i32 {
    (black_box(values[0].count_ones()) as f32 * black_box(1.5)) as i32
}

#[no_mangle]
pub extern "C" fn run() -> i32 {
    let values = black_box([1; 8]);
    if cfg!(unguarded) || is_x86_feature_detected!("avx2") {
        plain(&values) + unsafe { wide(&values) }
    } else {
        plain(&values)
    }
}
