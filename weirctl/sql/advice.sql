-- weirctl: generates SQL
-- The workload's statements are read under the role's search_path, and not under an empty one.
SELECT 'SELECT rank, query, calls, total_ms, share, stability, bytes_needed, can_accelerate, reason,
               call
          FROM weir.advise() ORDER BY rank LIMIT 30'
