/*
 * tree.c
 *	  Keeps a treap balanced.  A node's priority is a hash of its address.
 */
#include "postgres.h"

#include "column/hash.h"
#include "compat/assertion.h"
#include "flow/tree.h"

static uint64
priority(const TreeNode *node)
{
	return hash_word((uintptr_t) node);
}

static TreeNode **
link_to(TreeNode **root, const TreeNode *node)
{
	return node->parent ? &node->parent->child[node->parent->child[AFTER] == node] : root;
}

static int64
weight_of(const TreeNode *node)
{
	return node ? node->weight : 0;
}

static void
rotate_up(TreeNode **root, TreeNode *node)
{
	TreeNode *parent = node->parent;
	Side side = parent->child[AFTER] == node;
	int64 total = parent->weight;

	weir_assert(parent->child[side] == node);
	parent->weight += weight_of(node->child[!side]) - node->weight;
	node->weight = total;
	*link_to(root, parent) = node;
	node->parent = parent->parent;
	if ((parent->child[side] = node->child[!side]) != NULL)
		parent->child[side]->parent = parent;
	node->child[!side] = parent;
	parent->parent = node;
}

void
tree_link(TreeNode **root, TreeNode *parent, Side side, TreeNode *node)
{
	weir_assert((parent ? parent->child[side] : *root) == NULL);
	*node = (TreeNode){.parent = parent};
	*(parent ? &parent->child[side] : root) = node;
	while (node->parent != NULL && priority(node) > priority(node->parent))
		rotate_up(root, node);
}

void
tree_unlink(TreeNode **root, TreeNode *node)
{
	TreeNode *heir;

	weir_assert(*link_to(root, node) == node);
	weir_assert(node->weight == weight_of(node->child[BEFORE]) + weight_of(node->child[AFTER]));
	while (node->child[BEFORE] != NULL && node->child[AFTER] != NULL)
		rotate_up(root, node->child[priority(node->child[AFTER]) > priority(node->child[BEFORE])]);
	heir = node->child[node->child[BEFORE] == NULL];
	*link_to(root, node) = heir;
	if (heir != NULL)
		heir->parent = node->parent;
}

void
tree_add_weight(TreeNode *node, int64 weight)
{
	for (; node != NULL; node = node->parent)
		node->weight += weight;
}

const TreeNode *
tree_select(const TreeNode *root, int64 weight)
{
	while (root != NULL)
	{
		int64 up_to_root = root->weight - weight_of(root->child[AFTER]);

		if (weight >= up_to_root)
		{
			weight -= up_to_root;
			root = root->child[AFTER];
		}
		else if (weight < weight_of(root->child[BEFORE]))
			root = root->child[BEFORE];
		else
			break;
	}
	return root;
}
