# Stops a suite at its first failure, and names the command: `grep -q` and `[[ ]]` fail in silence.
set -Eeuo pipefail
trap 'echo "${BASH_SOURCE[0]:-$0}:$LINENO: failed with status $?: $BASH_COMMAND" >&2' ERR

# Checks that a command succeeds and prints a text so many times: prints TIMES TEXT COMMAND...
# Lines are not counted, since those of an MPI job's ranks can run into each other.
prints() {
    local output status=0
    output=$("${@:3}") || status=$?
    [[ $status -eq 0 && $(grep -oF "$2" <<<"$output" | wc -l) -eq $1 ]] && return
    printf '%s\n' "\`${*:3}\` should print \`$2\` $1 times. It gave status $status, and printed:" "$output" >&2
    return 1
}
