# Builds the mock CUDA driver. It has a target folder of its own: its file names have no hash, so a build beside the Rust
# tests would replace theirs, and make Cargo build those tests again.
mock=${CARGO_TARGET_DIR:-target}/debug/libstridepack_mock_cuda.so
cargo build -q --locked -p stridepack-mock-cuda --target-dir "${CARGO_TARGET_DIR:-target}/mock"
install -D "${CARGO_TARGET_DIR:-target}/mock/debug/libstridepack_mock_cuda.so" "$mock"
