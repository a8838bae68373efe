"""The index's tables, as each format changed them."""

from scenequery.pipeline.database import Schema

FILE_NAME = "index.sqlite3"

# Small columns come before large ones, so that reading them does not walk the overflow pages.
_FORMAT_1 = """
CREATE TABLE files (
    path BLOB PRIMARY KEY, stamp INTEGER NOT NULL, present INTEGER NOT NULL,
    digest BLOB, problem TEXT, pixel_limit REAL
) WITHOUT ROWID;
CREATE TABLE features (
    layer TEXT NOT NULL, digest BLOB NOT NULL, embedding BLOB NOT NULL, patches BLOB NOT NULL,
    UNIQUE (layer, digest)
);
CREATE TABLE detections (
    layer TEXT NOT NULL, digest BLOB NOT NULL, summary BLOB NOT NULL, counts BLOB NOT NULL,
    maps BLOB NOT NULL, UNIQUE (layer, digest)
);
CREATE TABLE revisions (folder BLOB PRIMARY KEY, revision INTEGER NOT NULL) WITHOUT ROWID
"""

# Codes are made from the stored features. Format 1's decoder refused some kinds of file and misread
# others, so its refusals are tried again and what it read is `unchecked`.
# A file's facts have not been read while its width is NULL.
_FORMAT_2 = """
DROP TABLE detections;
CREATE TABLE codes (
    layer TEXT NOT NULL, digest BLOB NOT NULL, checksum INTEGER NOT NULL, novelty INTEGER NOT NULL,
    blank BLOB, code BLOB NOT NULL, UNIQUE (layer, digest)
);
ALTER TABLE features ADD COLUMN blank BLOB;
ALTER TABLE features ADD COLUMN checksum INTEGER;
ALTER TABLE files ADD COLUMN sidecar BLOB;
ALTER TABLE files ADD COLUMN taken INTEGER;
ALTER TABLE files ADD COLUMN latitude REAL;
ALTER TABLE files ADD COLUMN longitude REAL;
ALTER TABLE files ADD COLUMN width INTEGER;
ALTER TABLE files ADD COLUMN height INTEGER;
UPDATE files SET stamp = 0 WHERE problem NOT NULL;
CREATE TABLE unchecked (digest BLOB PRIMARY KEY) WITHOUT ROWID;
INSERT OR IGNORE INTO unchecked SELECT digest FROM features
"""

_HEX = "[0-9a-f]" * 16
RETIRED_CACHES = (f"views/{_HEX}-{_HEX}/[0-9]*", "taught/*.seen", f"taught/{_HEX}.model")
"""Files that only format 1 used. The folder may be the user's own, so the patterns are narrow."""

SCHEMA = Schema(
    (_FORMAT_1, _FORMAT_2),
    remedy="Delete that one file; the index is rebuilt from the photos and holds no labels.",
)
