-- The paper's call graph with other kinds of key and under other names.
DROP TABLE map, webpage, rootsite;

CREATE TABLE mail (sender text NOT NULL, recipient text NOT NULL);
INSERT INTO mail
SELECT 'user' || src || '@example.org', 'user' || dst || '@example.org' FROM graph ORDER BY 1, 2;
ALTER TABLE mail ADD PRIMARY KEY (sender, recipient);

-- Keys spread over all 64 bits, with the columns in the other order.
CREATE TABLE phone_call (callee bigint NOT NULL, caller bigint NOT NULL);
INSERT INTO phone_call
SELECT hashint8extended(dst, 1), hashint8extended(src, 1) FROM graph ORDER BY 2, 1;
ALTER TABLE phone_call ADD PRIMARY KEY (caller, callee);

VACUUM (FREEZE, ANALYZE) mail, phone_call;
