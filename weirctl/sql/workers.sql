SELECT pid, role, extract(epoch FROM now() - started) AS age, error
  FROM weir.workers WHERE database = current_database() OR role = 'launcher' ORDER BY role, pid
