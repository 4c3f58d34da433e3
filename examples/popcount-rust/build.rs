//! A build script runs on the build machine, which may be older than the level being built.

fn main() {
    assert!(!cfg!(target_feature = "avx"), "the level reached the build script");
}
