# shellcheck shell=bash
# What scripts/demo and scripts/test use to install what is missing. Source it.

say() { echo "vkcuda: $*" >&2; }
fail() { say "$*"; exit 1; }

# The Vulkan loader, lavapipe, Clang for the CPU back end, and what winit loads for X11 and Wayland.
# shellcheck disable=SC2034
RUN_PACKAGES=(libvulkan1 mesa-vulkan-drivers clang libx11-6 libx11-xcb1 libxcursor1 libxi6 libxkbcommon0
  libxkbcommon-x11-0 libwayland-client0)

need_rust() {
  command -v cargo >/dev/null || fail "Rust is not installed: get it with rustup, then run this again"
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "there is no apt here, so nothing is installed. Make sure that you have this system's equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  say "installing with apt: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# install_wheels FOLDER PACKAGE...: unpacks PyPI packages into a folder of their own, once.
install_wheels() {
  local folder=$1
  shift
  [[ -f $folder/.packages && $(<"$folder/.packages") == "$*" ]] && return
  python3 -m pip --version &>/dev/null || install_packages python3-pip
  say "installing from PyPI into $folder: $*"
  python3 -m pip install --quiet --disable-pip-version-check --no-deps --upgrade --target "$folder" "$@"
  echo "$*" >"$folder/.packages"
}

has_nvidia_gpu() { nvidia-smi -L 2>/dev/null | grep -q '^GPU'; }

# Puts NVIDIA's runtime, NVRTC and headers where vkcuda looks for them last. Version 12 works with every driver and GPU
# that it supports. NVIDIA's Vulkan driver does not load without the two system libraries, which containers often lack.
install_cuda_libraries() {
  local data=${XDG_DATA_HOME:-$HOME/.local/share}/vkcuda
  install_packages libegl1 libxext6
  install_wheels "$data/wheels" nvidia-cuda-{runtime,nvrtc,nvcc,cccl}-cu12 nvidia-curand-cu12
  mkdir -p "$data/lib"
  ln -sf "$data"/wheels/nvidia/cuda_*/lib/*.so.* "$data/lib"
}

# The headers alone, for an NVRTC of CUDA 13 that was installed without them.
install_cuda_13_headers() {
  local version=$1
  install_wheels "${XDG_DATA_HOME:-$HOME/.local/share}/vkcuda/wheels13" nvidia-cuda-{runtime,crt,cccl}"==$version.*" nvidia-curand
}
