-- Puts the tables of bench/workloads/paper on the shards, split as in figure 9 of Zou et al.
-- The three files beside this one have the statements, as they are written for this layout.
SELECT weir_shards.distribute('map', 'src', 'dst');
SELECT weir_shards.distribute('graph', 'src');
SELECT weir_shards.distribute('webpage', 'id');
SELECT weir_shards.replicate('rootsite');

SELECT weir_shards.create_view('page_with_site', $$
  SELECT webpage.*, rootsite.id AS site_id, summary
    FROM webpage JOIN rootsite ON rootsite.id = root_site_id $$);
