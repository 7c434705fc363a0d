-- `definition` is a digest of the tables and views, to tell whether the file has the present ones.
CREATE OR REPLACE TABLE store_format AS SELECT {version} AS version, '{definition}' AS definition;

-- Journal parts that are already in this file, though they may not have been deleted yet.
CREATE TABLE IF NOT EXISTS folded_parts (name VARCHAR);
