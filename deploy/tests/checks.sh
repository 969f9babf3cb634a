# shellcheck shell=bash
# What the scripts beside this file share. In them, any command that fails is a failed check.

set -E
trap 'echo "FAILED at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR

# Says what the next commands check.
claim() {
  echo "${0##*/}: $1"
}

# Repeats a command until it works, for $patience_s or a minute.
eventually() {
  local deadline=$((SECONDS + ${patience_s:-60}))
  until "$@" 2>/dev/null; do
    if ((SECONDS > deadline)); then
      echo "gave up waiting for: $*" >&2
      return 1
    fi
    sleep "${pause_s:-0.2}"
  done
}

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# Sees that a gateway's demo makes decisions, in a folder with nothing in it.
runs_the_demo() {
  local empty output
  empty=$(mktemp -d)
  output=$(cd "$empty" && env -i "$1" demo --duration 4s)
  rmdir "$empty"
  grep '^[1-9][0-9,]* simulated minutes were decided' <<<"$output"
}

# Prints the HTTP status of a request: status_of CURL_ARGUMENT...
status_of() {
  curl --silent --output /dev/null --write-out '%{http_code}' "$@"
}
