# shellcheck shell=bash
# Makes the conda-forge environments that ./dev uses. Expects $root to be the checkout.

envs=${SLIPWAY_ENVS:-${root:?}/.envs}
micromamba_url=https://github.com/mamba-org/micromamba-releases/releases/download/2.3.3-0/micromamba-linux-64
micromamba_sha256=9496f94a8b78c536573c93d946ec9bba74bd9ff79ee55aaa4b546e30db8f511b

fail() {
  echo "dev: $1" >&2
  exit 3
}

download_micromamba() {
  local advice="put micromamba, mamba or conda on PATH"
  [[ $(uname -sm) == "Linux x86_64" ]] || fail "no micromamba is pinned for $(uname -sm); $advice"
  mkdir -p "$envs"
  curl --fail --location --retry 3 --output "$envs/micromamba.part" "$micromamba_url" ||
    fail "could not download $micromamba_url; $advice"
  if [[ $(sha256sum <"$envs/micromamba.part") != "$micromamba_sha256  -" ]]; then
    rm "$envs/micromamba.part"
    fail "$micromamba_url does not have the pinned checksum; $advice"
  fi
  chmod +x "$envs/micromamba.part"
  mv "$envs/micromamba.part" "$envs/micromamba"
}

# create_environment PREFIX FILE
create_environment() {
  if command -v micromamba >/dev/null; then
    micromamba create --yes --prefix "$1" --file "$2"
  elif command -v mamba >/dev/null; then
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true mamba env create --prefix "$1" --file "$2"
  elif command -v conda >/dev/null; then
    CONDA_ALWAYS_YES=true conda env create --prefix "$1" --file "$2"
  else
    [[ -x $envs/micromamba ]] || download_micromamba
    "$envs/micromamba" create --yes --root-prefix "$envs/mamba" --prefix "$1" --file "$2"
  fi
}

# environment NAME FILE [PIP_LIST]: makes $envs/NAME unless it was made from these very files at this very path.
environment() {
  local prefix=$envs/$1 wanted
  wanted=$(cd "$root" && echo "$prefix" && cat "${@:2}")
  [[ -f $prefix/.installed && $(<"$prefix/.installed") == "$wanted" ]] && return
  echo "dev: installing $2 into $prefix"
  rm -rf "$prefix"
  create_environment "$prefix" "$root/$2" || fail "could not install $2"
  if (($# > 2)); then
    "$prefix/bin/python" -m pip install --quiet --no-deps --root-user-action=ignore --requirement "$root/$3"
  fi
  echo "$wanted" >"$prefix/.installed"
} >&2
