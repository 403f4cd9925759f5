CREATE TABLE map AS SELECT 1 AS src, 2 AS dst, ':1::2:'::text AS path, 5 AS length;
CREATE TABLE call AS SELECT 1 AS id, 1 AS src, 2 AS dst, '%:2:%'::text AS pattern;
