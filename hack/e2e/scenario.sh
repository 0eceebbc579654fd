#!/usr/bin/env bash
# What only a kubelet can show, on the cluster that run.sh has started.
set -euo pipefail
: "${STATE:?run this with make e2e}"

PATIENCE=600
PATH=${CARGO_TARGET_DIR:-$PWD/target}/debug:$PATH

step() {
  printf '\n=== %s (%d s)\n' "$1" "$SECONDS"
}

fail() {
  echo "FAILED: $*" >&2
  kubectl get pods,workloads,deliverables,releases --all-namespaces >&2
  kubectl logs --namespace platen-system --selector app.kubernetes.io/name=platen --tail 20 >&2
  exit 1
}

# prints TEXT COMMAND...: fails unless the command prints the text now.
prints() {
  local output
  output=$("${@:2}" 2>&1 || true)
  [[ $output == *"$1"* ]] || fail "[${*:2}] did not print [$1], but: $output"
}

# comes_to_print TEXT COMMAND...
comes_to_print() {
  local deadline=$((SECONDS + PATIENCE))
  until [[ $("${@:2}" 2>&1 || true) == *"$1"* ]] || ((SECONDS > deadline)); do
    sleep 2
  done
  prints "$@"
}

field() {
  kubectl get "$1" --output "jsonpath=[{$2}]" "${@:3}"
}

page_of() {
  kubectl get --raw "/api/v1/namespaces/default/services/$1:80/proxy/"
}

install_the_chart() {
  step "The chart installs under restricted Pod Security, and its probes pass"
  kubectl apply --filename config/namespace.yaml
  helm install platen charts/platen --namespace platen-system --wait --timeout "${PATIENCE}s" \
    --set "image.repository=${IMAGE%:*},image.tag=${IMAGE##*:},image.pullPolicy=Never" || fail "the chart is not ready"

  step "The root is read-only, and /tmp is not"
  local inside=(kubectl exec --namespace platen-system deployment/platen --)
  prints "Read-only file system" "${inside[@]}" platen init /new
  prints "Wrote" "${inside[@]}" platen init /tmp/new
}

run_a_job_and_serve() {
  step "A Job runs, and then a Deployment serves"
  kubectl apply --filename examples/tenant.yaml --filename hack/e2e/site.yaml
  kubectl wait clustersupplychain/site --for=condition=RolledOut --timeout "${PATIENCE}s"
  for tier in canary stable; do
    platen workload apply "$tier" --label e2e=site --label "tier=$tier" --image "$APP_IMAGE" --wait || fail "$tier is not Ready"
  done
  comes_to_print "hello from stable" page_of stable

  step "The logs of both are there"
  prints "the tests of stable have passed" platen workload logs stable --no-follow
  prints "serving stable" platen workload logs stable --no-follow --tail 1
}

name_a_missing_image() {
  step "An image that cannot be pulled is named"
  platen workload apply lost --label e2e=site --image localhost/missing:1
  comes_to_print "ImagePull" platen workload get lost
  platen workload get lost
  prints "no container" platen workload logs lost --no-follow
  platen workload delete lost
}

# roll_back_a_crash SCRIPT: the canary gets an edit that runs the script beside its server, and ends when that does.
roll_back_a_crash() {
  kubectl patch clustersupplychain/site --type json \
    --patch "[{\"op\": \"replace\", \"path\": \"/spec/params/0/value\", \"value\": \"$1\"}]"
  comes_to_print "exit code 3" platen workload get canary
  platen rollout status site --watch --timeout "${PATIENCE}s" && fail "the crash was rolled out"
  prints "[RolledBack]" field clustersupplychain/site .status.rollout.phase
  prints "[1]" field deployment/stable .metadata.generation
  platen workload wait canary || fail "the canary has not recovered"
}

crash_canaries() {
  step "A canary that crashes at once goes back"
  roll_back_a_crash "exit 3"

  step "So does one that passes, and crashes in its soak"
  local passed=$STATE/passed
  kubectl get clustersupplychain/site --watch --output 'jsonpath={.status.rollout.message}{"\n"}' >"$passed" &
  roll_back_a_crash "sleep 40; exit 3"
  kill $!
  prints "has passed, and soaks" cat "$passed"
  platen workload delete canary
}

fail_in_staging() {
  step "A good release reaches production"
  kubectl apply --filename hack/e2e/stages.yaml
  platen workload apply cart --label e2e=build --param version=good --image "$APP_IMAGE" --wait
  comes_to_print "cart good" page_of production

  step "One that fails in staging does not, and staging goes back"
  platen workload apply cart --param version=bad --wait
  comes_to_print "Failed" platen release list staging
  platen workload wait deliverable/staging || fail "staging has not recovered"
  platen release list staging
  comes_to_print "cart good" page_of staging
  prints "[1]" field deployment/production .metadata.generation
}

delete_the_leader() {
  step "The standby takes over from a deleted leader, and writes nothing again"
  local before holder
  before=$(field deployments,jobs ".items[*].metadata['uid','generation']")
  holder=$(kubectl get lease/platen --namespace platen-system --output 'jsonpath={.spec.holderIdentity}')
  kubectl delete pod "${holder%_*}" --namespace platen-system --wait=false
  platen workload apply stable --annotation example.com/after=handover --wait || fail "nobody leads"
  [[ $(field lease/platen .spec.holderIdentity --namespace platen-system) != "[$holder]" ]] || fail "$holder still leads"
  prints "$before" field deployments,jobs ".items[*].metadata['uid','generation']"

  kubectl rollout status deployment/platen --namespace platen-system --timeout "${PATIENCE}s"
  comes_to_print "[0 0]" field pods '.items[*].status.containerStatuses[0].restartCount' --namespace platen-system
}

install_the_chart
run_a_job_and_serve
name_a_missing_image
crash_canaries
fail_in_staging
delete_the_leader
step "Passed"
