#!/usr/bin/env bash
# Runs `bank` on three nodes of its own, and kills a worker, a node and the driver while it works.
# Usage: kill_demo.sh BIN_FOLDER
set -euo pipefail
bin=$1
folder=$(mktemp -d)
export TROUPE_CLUSTER=$folder/cluster.toml
declare -A nodes

finish() {
  local running
  mapfile -t running < <(jobs -pr)
  ((${#running[@]} == 0)) || kill "${running[@]}" 2>/dev/null || true
  wait
  rm -rf "$folder"
}
trap finish EXIT

# All of 127.0.0.0/8 is loopback, so an address made of the pid is in nobody's way.
host=127.$((1 + ($$ >> 16))).$((($$ >> 8) & 255)).$(($$ & 255))
port=7101
printf '[cluster]\nname = "demo"\nhead = "a"\n' >"$TROUPE_CLUSTER"
for name in a b c; do
  printf '[[node]]\nname = "%s"\naddress = "%s:%d"\ncpus = 2\n' "$name" "$host" $((port++))
done >>"$TROUPE_CLUSTER"
"$bin/troupe" init >/dev/null
for name in a b c; do
  "$bin/troupe" node --name "$name" >"$folder/$name.log" 2>&1 &
  nodes[$name]=$!
done
for ((tries = 0; ; ++tries)); do
  [[ $("$bin/troupe" status 2>/dev/null | grep -c ' alive ') != 3 ]] || break
  ((tries < 100)) || { cat "$folder"/*.log >&2 && exit 1; }
  sleep 0.1
done

kill_worker() {
  local workers
  read -ra workers <<<"$(cat "/proc/${nodes[b]}"/task/*/children)"
  echo ">>> kill -KILL ${workers[0]}, a worker of node b"
  kill -KILL "${workers[0]}"
}

kill_node() {
  echo ">>> kill -KILL ${nodes[c]}, all of node c"
  disown "${nodes[c]}"
  kill -KILL "${nodes[c]}"
}

kill_driver() {
  echo ">>> kill -KILL $bank, the driver, and run the same command again"
  kill -KILL "$bank"
}

command=(env TROUPE_RESUME=demo "$bin/bank" 30000)
exec 3< <(exec "${command[@]}" 2>&1)
bank=$!
while IFS= read -r line <&3; do
  echo "$line"
  case $line in
  25%*) kill_worker ;;
  50%*) kill_node ;;
  75%*) kill_driver && break ;;
  esac
done
"${command[@]}" 2>&1
