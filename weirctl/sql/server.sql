SELECT current_database() AS database, current_user AS role, pg_is_in_recovery() AS is_standby,
       total_bytes, used_bytes
  FROM weir.arena
