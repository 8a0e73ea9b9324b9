#!/usr/bin/env bash
# Trains both shipped bundles from random weights, into BUILD/bundle and BUILD/open. A rerun resumes.
#
#     ./run bash recipes/shipped_bundle.sh MATERIAL BUILD
#
# MATERIAL holds corpus/, unlabelled/, benchmark/, reported/ and peers/. Needs Debian 12 with
# fluidsynth, and the extra `neural`.
set -euo pipefail
material=$1 build=$2
yamnet=$material/peers/yamnet.tflite
with_litert=(uv run --no-project --with 'ai-edge-litert>=2,<3' python -m)
trap 'jobs -p | xargs -r kill' EXIT

# Runs a command unless the file that it writes last is there.
unless() {
    [ -e "$build/$1" ] || "${@:2}"
}

if [ ! -e "$build/corpus/clips.csv" ]; then
    "${with_litert[@]}" recipes.listen "$yamnet" "$build/heard" "$material"/{corpus,unlabelled} &
    listening=$!
    unless debian/clips.csv python -m recipes.debian_audio "$build"/{packages,debian}
    unless instruments/clips.csv python -m recipes.instruments "$build"/{packages,instruments}
    unless generated/clips.csv python -m recipes.generated "$build/generated"
    wait "$listening"

    "${with_litert[@]}" recipes.listen "$yamnet" "$build/heard" "$build"/{debian,instruments} &
    listening=$!
    mapfile -t speech < <(awk -F, -v folder="$build/debian/" '$2 == "speech" { print folder $1 }' \
        "$build/debian/clips.csv")
    "$material/peers/run_peer.py" silero "$build/heard/silero" "${speech[@]}" \
        "$material"/unlabelled/{acted-emotion,lecture,sitcom,stand-up}/*.opus
    wait "$listening"

    teach=(python -m recipes.teach "$build/heard" "$material" "$build"/{debian,instruments,generated})
    "${teach[@]}" --output "$build/open-corpus" --open
    "${teach[@]}" --output "$build/corpus"
fi

unless classic/manifest.json earmark train "$build/corpus" --output "$build/classic" \
    --work-dir "$build/work" --model svm --model hybrid --model gmm --hours 10 --svm-vectors 3000 \
    --seed 0 --jobs 1 &
fitting=$!
distil=("${with_litert[@]}" recipes.distil "$yamnet")
unless open-net/manifest.json "${distil[@]}" "$build"/{open-corpus,open-net} --hours 20 --updates 7000
unless net/manifest.json "${distil[@]}" "$build"/{corpus,net} --hours 24 --updates 8500 \
    --seed 1 --start "$build/open-net"
wait "$fitting"

python -m benchmarks.tune_rules "$material" "$build"/{open-net,open-tuned}
python -m benchmarks.tune_rules "$material" "$build"/{net,classic,tuned}
"${with_litert[@]}" benchmarks.tune_sounds "$material" "$build"/{open-tuned,open}
"${with_litert[@]}" benchmarks.tune_sounds "$material" "$build"/{tuned,bundle}
python -m recipes.credits "$build"/{open-corpus,packages,open/CREDITS.md}
for bundle in open bundle; do
    python -m recipes.projection "$material" --bundle "$build/$bundle"
done
