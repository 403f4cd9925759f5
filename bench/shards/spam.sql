SELECT coalesce(sum(calls), 0)::bigint
  FROM (SELECT ARRAY(SELECT dst FROM graph WHERE src = $1) AS ids OFFSET 0) AS friends,
       LATERAL (SELECT count(*) AS calls FROM graph
                 WHERE src = ANY (ids) AND dst = ANY (ids) GROUP BY src) AS by_caller
