-- weirctl: generates SQL
-- The workload's statements are read under the role's search_path, and not under an empty one.
SELECT 'SELECT query, calls, total_ms, share, stability, bytes_needed, reason, call, verified,
               declared_as
          FROM weir.advise() WHERE query NOT LIKE ''%/* weirctl */'' ORDER BY rank LIMIT 30'
