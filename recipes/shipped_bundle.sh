#!/usr/bin/env bash
# Trains the shipped bundle. It takes two to three hours on one core, and a rerun resumes.
#
#     ./run bash recipes/shipped_bundle.sh MATERIAL BUILD
#
# MATERIAL holds corpus/, benchmark/ and peers/.
# Needs Debian 12 with fluidsynth, and the extra `neural`.
set -euo pipefail
material=$1 build=$2

if [ ! -e "$build/corpus/clips.csv" ]; then
    python -m recipes.debian_audio "$build/packages" "$build/debian"
    python -m recipes.instruments "$build/packages" "$build/instruments"
    python -m recipes.generated "$build/generated"
    "$material/peers/run_peer.py" yamnet "$build/teacher/yamnet" \
        "$material"/corpus/*/*.opus "$build"/{debian,instruments,generated}/*.wav
    "$material/peers/run_peer.py" silero "$build/teacher/silero" "$build"/debian/*.wav
    python -m recipes.teach "$build/teacher" "$build/corpus" \
        "$material/corpus" "$build"/{debian,instruments,generated}
fi
earmark train "$build/corpus" --output "$build/untuned" --work-dir "$build/work" \
    --model tcn --model svm --model gmm --model hybrid --tcn-updates 38000 --seed 0 --jobs 1
python -m benchmarks.tune_rules "$material" "$build/untuned" models/earmark_models/bundle
