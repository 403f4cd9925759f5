-- Joins in continuous queries.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE ask (item int, id text, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '1 min');
CREATE TABLE bid (item int, price int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '1 min');

-- Without bounds, a match may come at any time.
CREATE TABLE inner_join WITH (weir.continuous) AS SELECT id, price FROM ask JOIN bid USING (item);
CREATE TABLE full_join USING weir_stream WITH (weir.continuous) AS SELECT id, price FROM ask FULL JOIN bid USING (item);
CREATE TABLE wanted WITH (weir.continuous) AS SELECT id FROM ask WHERE item IN (SELECT item FROM bid);
CREATE TABLE unwanted WITH (weir.continuous) AS SELECT id FROM ask WHERE NOT EXISTS (SELECT FROM bid WHERE item = ask.item);
CREATE TABLE highest WITH (weir.continuous) AS SELECT price FROM bid WHERE price = (SELECT max(price) FROM bid);
INSERT INTO ask VALUES (1, 'one', at(10)), (2, 'two', at(10)), (NULL, 'none', at(10));
SELECT result('inner_join'), news('full_join'), result('wanted'), result('unwanted'), result('highest');
INSERT INTO bid VALUES (1, 5, at(12)), (1, 6, at(21)), (NULL, 7, at(12));
SELECT result('inner_join'), news('full_join'), result('wanted'), result('unwanted'), result('highest');

-- By window, within bounds, as of a time, and against the stream's own past
CREATE TABLE same_window WITH (weir.continuous, weir.on_late = skip) AS
  SELECT id, price FROM ask a JOIN bid b ON a.item = b.item AND weir.tumble(a.ts, '10 s') = weir.tumble(b.ts, '10 s');
CREATE TABLE answered USING weir_stream WITH (weir.continuous, weir.emit = final) AS
  SELECT id, price FROM ask a LEFT JOIN bid b ON a.item = b.item AND b.ts BETWEEN a.ts AND a.ts + interval '5 s';
CREATE TABLE as_of WITH (weir.continuous, weir.on_late = skip) AS
  SELECT id, price FROM ask a
    LEFT JOIN LATERAL (SELECT price FROM bid WHERE item = a.item AND ts <= a.ts ORDER BY ts DESC LIMIT 1) b ON true;
CREATE TABLE rise WITH (weir.continuous) AS
  SELECT old.price AS old, new.price AS new FROM bid new JOIN bid old ON new.item = old.item AND old.ts = new.ts - interval '9 s';
INSERT INTO ask VALUES (1, 'again', at(20));
SELECT result('same_window'), result('as_of'), result('rise');
INSERT INTO bid VALUES (1, 8, at(19));
SELECT result('same_window'), result('as_of'), result('rise');

-- State stays while an on-time row could match: at the bound itself, too.
SELECT weir.advance('ask', at(15)), weir.advance('bid', at(15));
SELECT result('answered WHERE price IS NULL AND id = ''two''');
INSERT INTO bid VALUES (2, 9, at(15)), (2, 10, at(14));
SELECT weir.advance('ask', at(100)), weir.advance('bid', at(100));
SELECT result('answered'), rejects('answered'), state_rows('answered'), state_rows('same_window');

-- An as-of join keeps each key's last row for good, and an unbounded join has no late rows.
INSERT INTO ask VALUES (1, 'much later', at(200));
SELECT result('as_of'), rejects('as_of');
SELECT result('inner_join WHERE id = ''two'''), rejects('inner_join');

-- Under on_table_change = ignore, a table counts as it stood when the row was processed, attached or not.
CREATE TABLE rate (currency text PRIMARY KEY, rate int);
CREATE TABLE blocked (currency text) USING weir;
INSERT INTO rate VALUES ('eur', 2);
CREATE TABLE payment (currency text, amount int) USING weir_stream;
CREATE TABLE converted WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT amount, amount * rate AS value FROM payment LEFT JOIN rate USING (currency);
CREATE TABLE total WITH (weir.continuous, weir.on_table_change = ignore) AS
  SELECT sum(amount * (SELECT rate FROM rate WHERE currency = p.currency)) FROM payment p;
CREATE TABLE allowed WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT amount FROM payment WHERE currency NOT IN (TABLE blocked);
INSERT INTO payment VALUES ('eur', 1), ('nok', 10);
SELECT result('converted'), result('total'), result('allowed');
UPDATE rate SET rate = 3;
INSERT INTO rate VALUES ('nok', 1);
INSERT INTO blocked VALUES ('eur');
SELECT result('converted'), result('total'), result('allowed');
INSERT INTO payment VALUES ('eur', 100), ('nok', 1000);
SELECT result('converted'), result('total'), result('allowed');

-- A new runner does not look at the tables again.
TRUNCATE rate;
SELECT pg_terminate_backend(pid, 60000) FROM weir.workers WHERE database = current_database() AND role = 'runner';
INSERT INTO rate VALUES ('eur', 4);
INSERT INTO payment VALUES ('eur', 10000);
SELECT result('converted'), result('total'), result('allowed');

-- A retraction takes back what its row gave, although the table has changed since.
CREATE TABLE sums WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT currency, sum(amount) FROM payment GROUP BY currency;
CREATE TABLE valued WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT currency, sum * rate AS value FROM sums JOIN rate USING (currency);
SELECT result('valued');
UPDATE rate SET rate = 5;
INSERT INTO rate VALUES ('nok', 1);
INSERT INTO payment VALUES ('eur', 1), ('nok', 1);
SELECT result('valued');

-- A band may reach past the last timestamp.
CREATE TABLE lease (k int, ends timestamptz) USING weir_stream;
CREATE TABLE permit (k int, ends timestamptz) USING weir_stream;
CREATE TABLE covered WITH (weir.continuous, weir.on_table_change = ignore) AS
  SELECT k FROM lease l JOIN permit p USING (k) WHERE p.ends - interval '2400 h' <= l.ends AND l.ends <= p.ends;
INSERT INTO permit VALUES (1, '294276-12-02'), (2, '294276-12-02');
INSERT INTO lease VALUES (1, '294276-12-01'), (2, '294276-01-01');
SELECT result('covered');

-- After loading, a join of four still has the rows that await its last input but not its third.
CREATE TABLE relay (k int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0');
CREATE TABLE relayed WITH (weir.continuous, weir.on_table_change = ignore) AS
  SELECT z.k FROM relay t, relay u, relay y, relay z
   WHERE u.k = t.k + 1 AND u.ts BETWEEN t.ts AND t.ts + interval '8 s'
     AND y.k = t.k + 2 AND y.ts BETWEEN t.ts - interval '9 s' AND t.ts
     AND z.k = u.k + 2 AND z.ts BETWEEN u.ts AND u.ts + interval '6 s';
INSERT INTO relay VALUES (1, at(10)), (2, at(15)), (3, at(5));
SELECT weir.sync();
SELECT count(pg_terminate_backend(pid, 60000)) FROM weir.workers
 WHERE role = 'runner' AND database = current_database() AND pid > 0;
INSERT INTO relay VALUES (4, at(20));
SELECT weir.sync();
TABLE relayed;
DROP TABLE relayed, relay;
