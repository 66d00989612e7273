# shellcheck shell=bash
# Sourced: installs the programs that the checks need.

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# debian PROGRAM PACKAGE: installs the package unless the program is on the PATH.
debian() {
  command -v "$1" >/dev/null && return
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$2" >/dev/null
}

# conda_forge PREFIX PACKAGE...: installs the packages there, once.
conda_forge() {
  [ -d "$1" ] && return
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install ${*:2} from conda-forge" >&2
    return 1
  fi
  micromamba create --yes --quiet --prefix "$1" -c conda-forge "${@:2}"
}
