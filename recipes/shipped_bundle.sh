#!/usr/bin/env bash
# Trains the shipped bundle. It takes about an hour and a half on one core, and a rerun resumes.
#
#     ./run bash recipes/shipped_bundle.sh MATERIAL BUILD
#
# MATERIAL holds corpus/, benchmark/ and peers/. Needs Debian 12, uv and the extra `neural`.
set -euo pipefail
material=$1 build=$2

if [ ! -e "$build/corpus/clips.csv" ]; then
    python recipes/debian_audio.py "$build/packages" "$build/debian"
    "$material/peers/run_peer.py" yamnet "$build/teacher/yamnet" \
        "$material"/corpus/*/*.opus "$build"/debian/*.wav
    "$material/peers/run_peer.py" silero "$build/teacher/silero" "$build"/debian/*.wav
    python recipes/teach.py "$build/teacher" "$build/corpus" "$material/corpus" "$build/debian"
fi
earmark train "$build/corpus" --output "$build/untuned" --work-dir "$build/work" \
    --model tcn --model svm --model gmm --model hybrid --seed 0 --jobs 1
python -m benchmarks.tune_rules "$material" "$build/untuned" models/earmark_models/bundle
