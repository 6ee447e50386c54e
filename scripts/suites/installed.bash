# For the tests that build programs as a user would: installs everything in a scratch folder.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
scripts/install "$scratch/prefix"
consumer=crates/stridepack-capi/tests/consumer
strict=(-Wall -Wextra -Werror -pedantic)
plain=(-I"$scratch/prefix/include" -L"$scratch/prefix/lib" -lstridepack)
export LD_LIBRARY_PATH=$scratch/prefix/lib PKG_CONFIG_PATH=$scratch/prefix/lib/pkgconfig

# Outside CI, a missing tool or file skips its part.
have() {
    command -v "$1" >/dev/null || [[ -e $1 ]] && return
    echo "${0##*/}: skipped the test that needs $1, which is not installed"
    [[ -z ${CI:-} ]] || exit 1
    return 1
}
