#!/bin/sh
# seeds.sh BUILD TOOLKIT: gathers real inputs for each target, in BUILD/seeds.
set -eu
cd "$(dirname "$0")/../.."
build=$1 nvcc=$2/bin/nvcc seeds=$1/seeds
rm -rf "$seeds"
mkdir -p "$seeds/log" "$seeds/dump" "$seeds/capture" "$seeds/snapshot" "$seeds/fatbin"
cp tests/data/logs/*.log "$seeds/log"
cp -r tests/data/suppressions "$seeds"
cp tests/data/snapshots/* "$seeds/snapshot"
cp tests/data/captures/* "$seeds/capture"
for name in assert_debug call index_wraps shared stack stuck_kernel; do
    xz -dc "tests/data/dumps/$name.nvcudmp.xz" >"$seeds/dump/$name"
done
# A rank that is stuck on the GPU, and one that stands in host code.
for steps in "ncclKernel=60000 wait" "step=1 wait sleep=60000"; do
    RANK=2 WORLD_SIZE=4 LD_LIBRARY_PATH="$build/fake/queues" timeout 2 "$build/bin/cuwhy" run --no-dump --hang-after 500ms \
        --keep "$seeds/capture" "$build/fake/queues/slow-actor" $steps >/dev/null 2>&1 || true
done
compile() { "$nvcc" tests/doctor/seven.cu -DLIBRARY=seven -lineinfo -arch=sm_80 "$@"; }
compile -fatbin -Xfatbin -compress-all -compress-mode=speed -o "$seeds/fatbin/lz4"
compile -shared -cudart none -Xcompiler -fPIC -Xfatbin -compress-all -o "$seeds/fatbin/library"
compile -c -rdc=true -no-compress -o "$seeds/fatbin/object"
touch "$build/seeds/done"
