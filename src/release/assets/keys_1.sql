CREATE TABLE keys (
  id TEXT PRIMARY KEY,
  owner TEXT NOT NULL,
  role TEXT NOT NULL,
  sha256 TEXT NOT NULL UNIQUE,  -- Of the key, which is kept nowhere.
  created TEXT NOT NULL,
  revoked TEXT
);
