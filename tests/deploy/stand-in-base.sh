#!/usr/bin/env bash
# Makes the image named $1 from Debian's packages, to stand in for the official Python image where
# no image can be pulled. It needs root and mmdebstrap.
set -euo pipefail

authorities=/etc/ssl/certs/ca-certificates.crt
archive=$(mktemp --suffix .tar)
trap 'rm -f "$archive"' EXIT

# It trusts what this machine trusts, so that pip works behind the same proxy.
mmdebstrap --quiet --variant=apt --include=python3-venv,passwd \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt=force-unsafe-io \
    --aptopt='Acquire::Check-Valid-Until "false"' \
    --customize-hook="upload $authorities /etc/stand-in-authorities.crt" \
    bookworm "$archive"
docker import --change 'ENV PIP_CERT=/etc/stand-in-authorities.crt' "$archive" "$1"
