-- Makes table "sample", with two values of every type.
\set ECHO none
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN label AS varchar(10);
CREATE TYPE mood AS ENUM ('sad', 'fine', 'happy');
CREATE TYPE pair AS (a int, b text);

CREATE TABLE sample (type regtype, first text, second text);
INSERT INTO sample VALUES
    ('bool', 't', 'f'), ('"char"', 'a', '\377'), ('name', '', 'a name'),
    ('int2', '-32768', '32767'), ('int4', '-2147483648', '2147483647'),
    ('int8', '-9223372036854775808', '9223372036854775807'),
    ('float4', '-0', 'NaN'), ('float8', '-Infinity', '5e-324'),
    ('numeric', '1.500', 'NaN'), ('money', '-1.25', '92233720368547758.07'),
    ('text', '', 'Zürich 東京'), ('varchar', ' ', 'trailing  '), ('bpchar', 'a  ', 'b'),
    ('bytea', '\x', '\x00ff00'), ('"bit"', '1', '0'), ('varbit', '', '101010101'),
    ('date', '4713-01-01 BC', 'infinity'), ('time', '00:00', '24:00'),
    ('timetz', '01:02+03', '23:59:59.999999-12'), ('timestamp', '-infinity', '2020-02-29 12:00'),
    ('timestamptz', '1970-01-01 UTC', 'infinity'), ('interval', '1 mon -2 days 3 s', '30 days'),
    ('uuid', '00000000-0000-0000-0000-000000000000', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'),
    ('inet', '10.0.0.1/8', '::1'), ('cidr', '10/8', '2001:db8::/32'),
    ('macaddr', '08:00:2b:01:02:03', 'ff:ff:ff:ff:ff:ff'),
    ('macaddr8', '08:00:2b:01:02:03:04:05', '00:00:00:00:00:00:00:00'),
    ('json', '{"a":  1, "a": 2}', 'null'), ('jsonb', '{"a": [1, 2.0]}', '""'),
    ('jsonpath', '$.a[*]', 'strict $'), ('xml', '<a>b</a>', 'text'),
    ('point', '(1,2)', '(NaN,0)'), ('line', '{1,2,3}', '{0,1,0}'),
    ('lseg', '(0,0,1,1)', '(1,2,3,4)'), ('box', '(0,0,1,1)', '(1,2,3,4)'),
    ('path', '[(0,0),(1,1)]', '((0,0),(1,1),(2,0))'), ('polygon', '(0,0,1,1,2,0)', '(1,1)'),
    ('circle', '<(0,0),1>', '<(1,2),0>'), ('tsvector', 'a:1 b:2A', ''), ('tsquery', 'a & !b', 'c:*'),
    ('oid', '0', '4294967295'), ('tid', '(0,1)', '(4294967295,65535)'), ('xid', '3', '4294967295'),
    ('xid8', '3', '18446744073709551615'), ('cid', '0', '7'), ('pg_lsn', '0/0', 'FFFFFFFF/FFFFFFFF'),
    ('pg_snapshot', '10:20:10,14', '3:3:'), ('txid_snapshot', '10:20:10,14', '3:3:'),
    ('int2vector', '1 2', '3'), ('oidvector', '1 2', '3'), ('refcursor', 'a', 'b'),
    ('aclitem', format('=r/%I', current_user), format('=w/%I', current_user)),
    ('regclass', 'pg_class', 'pg_type'), ('regtype', 'int4', 'text'), ('regproc', 'now', 'pi'),
    ('regprocedure', 'abs(int4)', 'pi()'), ('regoper', '||/', '|/'),
    ('regoperator', '+(int4,int4)', '-(NONE,int4)'), ('regconfig', 'simple', 'english'),
    ('regdictionary', 'simple', 'english_stem'), ('regnamespace', 'pg_catalog', 'scratch'),
    ('regrole', 'pg_monitor', 'pg_read_all_stats'), ('regcollation', '"C"', '"POSIX"'),
    ('int4range', 'empty', '[1,5)'), ('int8range', '(,)', '[1,5)'), ('numrange', '(1.0,2.50]', '[0,)'),
    ('daterange', '[2020-01-01,)', 'empty'), ('tsrange', '[2020-01-01,)', 'empty'),
    ('tstzrange', '[2020-01-01,)', 'empty'), ('int4multirange', '{}', '{[1,2),[4,5)}'),
    ('int8multirange', '{}', '{[1,2)}'), ('nummultirange', '{}', '{[1.5,2)}'),
    ('datemultirange', '{}', '{[2020-01-01,)}'), ('tsmultirange', '{}', '{[2020-01-01,)}'),
    ('tstzmultirange', '{}', '{[2020-01-01,)}'),
    ('positive', '1', '2'), ('label', '', 'domain'), ('mood', 'happy', 'sad'),
    ('pair', '(1,one)', '(,)'), ('pair[]', '{"(1,one)",NULL}', '{}'), ('mood[]', '{sad}', '{}'),
    ('int4[]', '[0:1][2:3]={{1,2},{3,NULL}}', '{}'), ('float8[]', '{1.5,NaN}', '{}'),
    ('text[]', '{a,NULL,""}', '{b}');

\set ECHO all
