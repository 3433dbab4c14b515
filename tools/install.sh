#!/usr/bin/env bash
# install.sh ENVIRONMENT BUILD PREFIX: installs BUILD/slipway with all that it needs from the conda environment.
set -euo pipefail
environment=$1 build=$2 prefix=$(realpath --canonicalize-missing -- "$3")
trap 'echo "dev: could not install into $prefix; it needs about 150 MB and the right to write there" >&2; exit 3' ERR

# All is gathered and tried beside its destination, so that a failure leaves an earlier install as it was.
mkdir -p "$prefix"/{bin,lib,share}
stage=$(mktemp --directory "$prefix/lib/.slipway.XXXXXX")
trap 'rm -rf "$stage"' EXIT
mkdir -p "$stage"/{lib,share}/slipway
"$environment/bin/cmake" --install "$build" --prefix "$stage" >/dev/null
"$environment/bin/cmake" --install "$build" --prefix "$stage" --component private_libraries >/dev/null
install --mode=644 "$environment/ssl/cacert.pem" "$stage/share/slipway"

# What is not from the environment is the C library, which stays the system's.
unset LD_LIBRARY_PATH LD_PRELOAD
libraries=$(ldd "$build/slipway" | sed -n 's/.* => \(.*\) (0x.*/\1/p')
while read -r library; do
  if [[ ${library%/*} -ef $environment/lib ]]; then install "$library" "$stage/lib/slipway"; fi
done <<<"$libraries"
version=$("$stage/bin/slipway" --version)

while read -r file; do
  install -D --mode=644 "$stage/share/$file" "$prefix/share/$file"
done < <(find "$stage/share" -type f -printf '%P\n')
if [[ -e $prefix/lib/slipway ]]; then mv "$prefix/lib/slipway" "$stage/replaced"; fi
mv "$stage/lib/slipway" "$prefix/lib"
mv --force "$stage/bin/slipway" "$prefix/bin"

echo "Installed $version as $prefix/bin/slipway"
if [[ ! $(command -v slipway) -ef $prefix/bin/slipway ]]; then echo "To run it by name, put $prefix/bin first on PATH"; fi
