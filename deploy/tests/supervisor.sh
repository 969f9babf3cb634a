# shellcheck shell=bash
# Starts supervisor.py, and asks the add-on through its ingress. Only for a network namespace of the test's own.

ingress_url=http://supervisor/api/hassio_ingress/addon

# Takes the folder of supervisor.py, and the text of /etc/hosts that it needs beyond its own name.
start_supervisor() {
  supervisor=$1
  mkdir "$supervisor"
  printf '127.0.0.1 localhost\n172.30.32.2 supervisor\n%s\n' "$2" >"$supervisor/hosts"
  mount --bind "$supervisor/hosts" /etc/hosts
  /usr/bin/python3 "${BASH_SOURCE[0]%/*}/supervisor.py" "$supervisor" >"$supervisor/requests" &
  eventually test -S "$supervisor/supervisor.sock"
}

# The Supervisor makes one for each start of an add-on.
renew_supervisor_token() {
  export SUPERVISOR_TOKEN=$RANDOM$RANDOM$RANDOM$RANDOM$RANDOM$RANDOM
  echo "$SUPERVISOR_TOKEN" >"$supervisor/token"
}

# As a browser does that shows Home Assistant: ingress PATH [CURL_FLAG...]
ingress() {
  curl --silent --show-error --fail-with-body --header 'Host: homeassistant.local:8123' \
    --header 'Origin: http://homeassistant.local:8123' "$ingress_url/$1" "${@:2}"
}

# answers PATH JQ_CONDITION
answers() {
  ingress "$1" | jq --exit-status "$2" >/dev/null
}

# edit METHOD PATH JSON
edit() {
  local body answer
  body=$(ingress api/setup | jq "{revision} + $3")
  answer=$(ingress "api/setup/$2" --request "$1" --json "$body") || { echo "$answer" >&2 && false; }
}
