# Runs a command and prints how long it took: stage NAME COMMAND...
# Call it outside any condition, or `set -e` will not stop a function at its first failure.
stage() {
    local start=$SECONDS
    echo "== $1"
    "${@:2}"
    echo "== $1 took $((SECONDS - start)) s"
}
