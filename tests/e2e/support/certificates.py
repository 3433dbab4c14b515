"""A certificate authority of the tests' own."""

import subprocess
import sys
from pathlib import Path


def make_certificates(folder):
    """Returns the authority, alone in a hashed folder, and a loopback server's certificate with its key."""

    def openssl(command):
        subprocess.run([Path(sys.executable).parent / "openssl", *command.split()], cwd=folder, check=True)

    (folder / "trusted").mkdir()
    new = "req -quiet -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2"
    openssl(f"{new} -subj /CN=authority -keyout authority.key -out trusted/authority.pem")
    signed = "-CA trusted/authority.pem -CAkey authority.key -addext subjectAltName=IP:127.0.0.1,DNS:localhost"
    openssl(f"{new} -subj /CN=mirror {signed} -keyout mirror.pem -out mirror.pem")
    openssl("rehash trusted")
    return folder / "trusted" / "authority.pem", folder / "mirror.pem"
