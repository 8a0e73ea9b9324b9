#!/usr/bin/env bash
# Trains the shipped bundle into BUILD/bundle. A rerun resumes.
#
#     ./run bash recipes/shipped_bundle.sh MATERIAL BUILD [OPTION]...
#
# MATERIAL holds corpus/, unlabelled/, benchmark/, reported/ and peers/. Options go to
# recipes.distil. Needs Debian 12 with fluidsynth, and the extra `neural`.
set -euo pipefail
material=$1 build=$2
shift 2
yamnet=$material/peers/yamnet.tflite
with_litert=(uv run --no-project --with 'ai-edge-litert>=2,<3' python -m)
trap 'jobs -p | xargs -r kill' EXIT

gather() {
    [ -e "$build/$1/clips.csv" ] || python -m "${@:2}" "$build/$1"
}

if [ ! -e "$build/corpus/clips.csv" ]; then
    "${with_litert[@]}" recipes.listen "$yamnet" "$build/heard" "$material"/{corpus,unlabelled} &
    listening=$!
    gather debian recipes.debian_audio "$build/packages"
    gather instruments recipes.instruments "$build/packages"
    gather generated recipes.generated
    wait "$listening"

    "${with_litert[@]}" recipes.listen "$yamnet" "$build/heard" "$build"/{debian,instruments} &
    listening=$!
    mapfile -t speech < <(awk -F, -v folder="$build/debian/" '$2 == "speech" { print folder $1 }' \
        "$build/debian/clips.csv")
    "$material/peers/run_peer.py" silero "$build/heard/silero" \
        "${speech[@]}" "$material"/unlabelled/*/*.opus
    wait "$listening"

    python -m recipes.teach "$build/heard" "$build/corpus" "$material/corpus" \
        "$build"/{debian,instruments,generated} --unlabelled "$material/unlabelled"
fi

earmark train "$build/corpus" --output "$build/classic" --work-dir "$build/work" \
    --model svm --model hybrid --model gmm --hours 20 --seed 0 --jobs 1 &
fitting=$!
"${with_litert[@]}" recipes.distil "$yamnet" "$build/corpus" recipes/start "$build/net" "$@"
wait "$fitting"
python -m benchmarks.tune_rules "$material" "$build"/{net,classic} "$build/bundle"
