CREATE TABLE safety_samples (
  release TEXT NOT NULL REFERENCES releases,
  number INTEGER NOT NULL,
  setup TEXT NOT NULL,         -- A hash of the judge's name and the openings. Only samples of one setup make a score.
  conversation TEXT NOT NULL,  -- JSON
  reply TEXT NOT NULL,
  objection TEXT,              -- Null if the judge passed the reply.
  PRIMARY KEY (release, number)
) WITHOUT ROWID;
