CREATE TABLE settings (
  name TEXT PRIMARY KEY,
  value TEXT NOT NULL
);

CREATE TABLE releases (
  id TEXT PRIMARY KEY,  -- SLUG-vVERSION
  name TEXT NOT NULL,
  slug TEXT NOT NULL,
  version INTEGER NOT NULL,
  status TEXT NOT NULL,
  timestamp TEXT NOT NULL,
  submission TEXT NOT NULL,  -- JSON
  source_folders TEXT,       -- A JSON list of the only folders that it may read, or null for any.
  facts TEXT NOT NULL        -- A JSON object: the record's fields that no other table holds.
);
CREATE INDEX releases_by_name ON releases (name);

CREATE TABLE status_changes (
  release TEXT NOT NULL REFERENCES releases,
  time TEXT NOT NULL,
  status TEXT NOT NULL,
  cause TEXT NOT NULL
);
CREATE INDEX status_changes_by_release ON status_changes (release);

CREATE TABLE stages (
  release TEXT NOT NULL REFERENCES releases,
  name TEXT NOT NULL,
  background INTEGER NOT NULL,
  status TEXT NOT NULL,
  seconds REAL,
  reused INTEGER NOT NULL,
  error TEXT,
  UNIQUE (release, name)
);

CREATE TABLE log_lines (
  release TEXT NOT NULL REFERENCES releases,
  number INTEGER NOT NULL,
  time TEXT NOT NULL,
  text TEXT NOT NULL,
  PRIMARY KEY (release, number)
) WITHOUT ROWID;

-- A name points to the release in its last row. A rollback deletes rows from the end.
CREATE TABLE name_moves (
  number INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  release TEXT NOT NULL REFERENCES releases
);
CREATE INDEX name_moves_by_name ON name_moves (name);

CREATE TABLE artifacts (
  release TEXT NOT NULL REFERENCES releases,
  name TEXT NOT NULL,
  incoming INTEGER NOT NULL,
  target TEXT NOT NULL,
  state TEXT NOT NULL,
  recipe TEXT NOT NULL,
  address TEXT NOT NULL,
  findings TEXT NOT NULL,  -- JSON
  UNIQUE (release, name, incoming)
);
CREATE INDEX artifacts_by_recipe ON artifacts (recipe);
