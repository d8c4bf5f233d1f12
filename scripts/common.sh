# shellcheck shell=bash disable=SC2034
# Sourced by every script: it stops at the first error, moves to the project's root, and installs what is missing.
set -euo pipefail
caller_dir=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."

skipped=77 # the status of a check that this machine cannot run

library_packages=(gcc libc6-dev cmake ninja-build pkg-config libxxhash-dev uthash-dev libjansson-dev libdlpack-dev)
vulkan_packages=(g++ libvulkan-dev glslang-dev spirv-tools)
example_packages=(zlib1g-dev libpcre2-dev dataset-fashion-mnist)
test_packages=("${library_packages[@]}" "${vulkan_packages[@]}" "${example_packages[@]}" check mesa-vulkan-drivers
    vulkan-validationlayers locales python3-numpy python3-onnx libonnx-testdata libopenmpi-dev openmpi-bin)

has_header() { echo "#include <$1>" | "${CC:-cc}" -E - &>/dev/null; }

# Debian and its relatives know their packages. Elsewhere, look for what a package would provide. The toolchain may come
# from anywhere, as it must be newer than some distributions'; CMake checks its versions.
is_installed() {
    if command -v apt-get >/dev/null && [[ ! $1 =~ ^(gcc|g\+\+|cmake)$ ]]; then
        dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
        return
    fi
    case $1 in
    libc6-dev) has_header stdio.h ;;
    libxxhash-dev) has_header xxhash.h ;;
    uthash-dev) has_header uthash.h ;;
    libjansson-dev) has_header jansson.h ;;
    libdlpack-dev) has_header dlpack/dlpack.h ;;
    libvulkan-dev) has_header vulkan/vulkan.h ;;
    glslang-dev) has_header glslang/Include/glslang_c_interface.h ;;
    zlib1g-dev) has_header zlib.h ;;
    libpcre2-dev) pkg-config --exists libpcre2-8 ;;
    libopenmpi-dev | openmpi-bin) command -v mpicc ;;
    check) has_header check.h ;;
    libeigen3-dev) pkg-config --exists eigen3 ;;
    libopenblas-dev) pkg-config --exists openblas ;;
    ninja-build) command -v ninja ;;
    spirv-tools) command -v spirv-val ;;
    locales) command -v localedef ;;
    python3-*) python3 -c "import ${1#python3-}" ;;
    mesa-vulkan-drivers) compgen -G '/usr/share/vulkan/icd.d/lvp_icd*' ;;
    vulkan-validationlayers) compgen -G '/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation*' ;;
    dataset-fashion-mnist) [[ -d /usr/share/datasets/fashion-mnist ]] ;;
    *) command -v "$1" ;;
    esac &>/dev/null
}

# need PACKAGE...: installs those that are missing, or lists them where it cannot.
need() {
    local package missing=() sudo=()
    for package; do is_installed "$package" || missing+=("$package"); done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    if ! command -v apt-get >/dev/null || { ((EUID != 0)) && ! command -v sudo >/dev/null; }; then
        echo "These seem to be missing; install them if what follows fails (Debian's names): ${missing[*]}" >&2
        return 0
    fi
    echo "Installing missing packages: ${missing[*]}" >&2
    quietly "${sudo[@]}" apt-get update
    quietly "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

# need_python REQUIREMENT...: installs them into build/venv, and sets `python`. TE_PYTHON names another interpreter,
# which is used as it is.
need_python() {
    python=${TE_PYTHON:-$PWD/build/venv/bin/python}
    [[ -z ${TE_PYTHON:-} ]] || return 0
    if [[ ! -x build/venv/bin/pip ]]; then
        need python3 python3-venv
        python3 -m venv build/venv
    fi
    "$python" -m pip install --no-index "$@" &>/dev/null && return 0
    echo "Installing into build/venv: $*" >&2
    quietly "$python" -m pip install "$@"
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return 0
    echo "$output" >&2
    return 1
}

# Whether the machine has a GPU, or the arguments or TE_DEVICE ask for Vulkan.
wants_vulkan() {
    [[ "$* ${TE_DEVICE:-}" == *vulkan* || -e /dev/nvidiactl || -e /dev/dxg ]] || compgen -G '/dev/dri/renderD*' >/dev/null
}

wants_help() { [[ " $* " == *" --help "* ]]; }

# The project's files that match the patterns, committed or not.
project_files() {
    git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
        [[ ! -f $file ]] || echo "$file"
    done
}

# Brings the library in build/dev up to date.
build_dev_library() {
    need "${test_packages[@]}"
    quietly cmake --preset dev
    quietly cmake --build --preset dev --target tensorexpr
}

# Sets `scratch` to a new folder that is removed at exit, and keeps compiled kernels there.
make_scratch() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    export TE_CACHE_DIR=$scratch/kernels
}
