#!/bin/sh
# Runs a command under a lease: sh curl.sh COMMAND...
# The lease is not renewed, so leaseMs must cover the command.
set -eu

post() {
  curl --silent --show-error --fail-with-body --retry 5 --retry-connrefused "$CAPACITY_URL/api/v1/$1" \
    --header "Authorization: Bearer $CAPACITY_KEY" --header "Content-Type: application/json" --data "$2"
}
field() { printf %s "$answer" | grep -o "\"$1\":\"[^\"]*" | head -n 1 | cut -d '"' -f 4; }
stop() { echo "Not admitted: $answer" >&2; exit 75; }

# The key makes it safe for curl to repeat the call.
key=$(od -A n -N 16 -t x1 /dev/urandom | tr -d ' \n')
answer=$(post admissions '{"idempotencyKey": "'"$key"'", "leaseMs": 600000,
                           "requirements": [{"resourceId": "permit-api"}]}') || stop
admission=admissions/$(field admissionId)

trap 'post "$admission/cancel" {} >/dev/null; exit 130' INT TERM
while [ "$(field decision)" = QUEUE ]; do
  answer=$(post "$admission/wait" '{"waitMs": 5000}') || stop
done
[ "$(field decision)" = ADMIT ] || stop

trap 'post "$admission/complete" "{\"outcome\": \"UNKNOWN\"}" >/dev/null; exit 130' INT TERM
status=0 outcome=SUCCESS
"$@" || { status=$? outcome=FAILURE; }
post "$admission/complete" '{"outcome": "'$outcome'"}' >/dev/null
exit $status
