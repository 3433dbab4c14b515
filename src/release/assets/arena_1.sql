CREATE TABLE ab_tests (
  id INTEGER PRIMARY KEY,
  challenger TEXT NOT NULL REFERENCES releases,
  champion TEXT NOT NULL REFERENCES releases,
  judge TEXT,  -- Null if people vote.
  max_battles INTEGER NOT NULL,
  promote INTEGER NOT NULL,
  timestamp TEXT NOT NULL,
  status TEXT NOT NULL,
  wins INTEGER NOT NULL DEFAULT 0,
  losses INTEGER NOT NULL DEFAULT 0,
  ties INTEGER NOT NULL DEFAULT 0,
  unreadable INTEGER NOT NULL DEFAULT 0,
  skipped INTEGER NOT NULL DEFAULT 0,
  promoted TEXT,
  reason TEXT,
  exit_status INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX ab_tests_by_status ON ab_tests (status);

CREATE TABLE ab_prompts (
  test INTEGER NOT NULL REFERENCES ab_tests,
  number INTEGER NOT NULL,
  conversation TEXT NOT NULL,  -- JSON
  PRIMARY KEY (test, number)
);

CREATE TABLE battles (
  number INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,  -- Cannot be guessed, since whoever has it may vote.
  time TEXT NOT NULL,
  model_a TEXT NOT NULL REFERENCES releases,
  model_b TEXT NOT NULL REFERENCES releases,
  winner TEXT,  -- Null until the vote.
  judge TEXT,   -- Null if a person votes.
  voter TEXT,   -- The owner of the key that voted.
  test INTEGER REFERENCES ab_tests,
  conversation TEXT NOT NULL,  -- JSON
  reply_a TEXT NOT NULL,
  reply_b TEXT NOT NULL
);
CREATE INDEX battles_without_votes ON battles (time) WHERE winner IS NULL;

-- The sums of `battles`, changed with each vote, so that a start need not read every battle. model_a < model_b.
CREATE TABLE battle_sums (
  judged INTEGER NOT NULL,
  model_a TEXT NOT NULL,
  model_b TEXT NOT NULL,
  wins INTEGER NOT NULL,
  losses INTEGER NOT NULL,
  ties INTEGER NOT NULL,
  PRIMARY KEY (judged, model_a, model_b)
) WITHOUT ROWID;
