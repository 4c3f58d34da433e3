// The guard asks for AVX, and the kernel uses AVX2.
use std::arch::x86_64::*;
use std::hint::black_box;

#[inline(never)]
#[target_feature(enable = "avx2")]
unsafe fn wide(values: &[i32; 8]) -> i32 {
    let vector = _mm256_loadu_si256(values.as_ptr().cast());
    _mm256_extract_epi32(black_box(_mm256_add_epi32(vector, vector)), 0)
}

#[no_mangle]
pub extern "C" fn entry() -> i32 {
    if is_x86_feature_detected!("avx") { unsafe { wide(&black_box([1; 8])) } } else { black_box(1) }
}
