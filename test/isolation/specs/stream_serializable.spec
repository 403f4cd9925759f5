# Write skew over streams is caught, and a row that is checked again finds its partner in a stream.

setup
{
	CREATE TABLE s (id int, v int) USING weir_stream;
	INSERT INTO s SELECT n, n * 10 FROM generate_series(1, 10000) n;
	CREATE TABLE h (id, v) AS VALUES (1, 0), (9000, 0);
}

teardown { DROP TABLE s, h; }

session a
step a_serial	{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_begin	{ BEGIN; }
step a_count	{ SELECT count(*) FROM s WHERE id < 0; }
step a_insert	{ INSERT INTO s VALUES (-1); }
step a_update	{ UPDATE h SET v = v + 1; }
step a_commit	{ COMMIT; }

session b
step b_serial	{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_count	{ SELECT count(*) FROM s WHERE id < 0; }
step b_insert	{ INSERT INTO s VALUES (-2); }
step b_commit	{ COMMIT; }
step b_stock	{ SET weir.enabled = off; }
step b_join		{ UPDATE h SET v = h.v + s.v FROM s WHERE s.id = h.id RETURNING h.*; }
step b_lock		{ SELECT h.*, s.v FROM h JOIN s USING (id) ORDER BY id FOR UPDATE OF h; }
teardown		{ RESET weir.enabled; }

session c
step result		{ SELECT count(*) FROM s WHERE id < 0; }

permutation a_serial b_serial a_count b_count a_insert b_insert a_commit b_commit result
permutation a_serial b_serial a_insert b_insert a_count b_count a_commit b_commit result
permutation a_serial b_serial a_count a_insert b_insert a_commit b_count b_commit result

# Transactions that only write do not conflict.
permutation a_serial b_serial a_insert b_insert a_commit b_commit result

permutation a_begin a_update b_join a_commit
permutation b_stock a_begin a_update b_join a_commit
permutation a_begin a_update b_lock a_commit
