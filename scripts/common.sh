# Shared by the scripts beside it, which run from the project's root.

# Installs those of the named Debian packages that are missing.
need_packages() {
  local missing=() package as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Builds the Python package into .venv, with the named dependency groups of pyproject.toml.
install_python_package() {
  need_packages build-essential ccache cmake libdlpack-dev libfmt-dev libhwy-dev libprotozero-dev \
    ninja-build python3-dev python3-venv
  [[ -x .venv/bin/python ]] || python3 -m venv .venv
  .venv/bin/pip install -q 'pip>=25.1'
  .venv/bin/pip install -q --group build "${@/#/--group=}"
  echo "Building restride. The first time takes a few minutes."
  rm -rf build/wheel
  .venv/bin/pip wheel -q --no-build-isolation --no-deps -Cbuild-dir=build/python -w build/wheel .
  .venv/bin/pip install -q --force-reinstall --no-deps build/wheel/*.whl
}

# The same objects go into the Python package and the C++ library.
export CMAKE_CXX_COMPILER_LAUNCHER=ccache
export CMAKE_GENERATOR=Ninja
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
