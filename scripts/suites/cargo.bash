# The words of `cargo test`. The MPI suite runs one Rust test again for each MPI, and with the same words builds nothing more.
features=half,stridepack/ndarray,num-complex
if command -v mpicc >/dev/null && command -v clang >/dev/null; then
    features+=,mpi
    export RUST_EXAMPLES=${CARGO_TARGET_DIR:-target}/debug/examples
fi
export CARGO_TEST="cargo test --locked --workspace --exclude stridepack-py --exclude stridepack-fuzz --features $features"
