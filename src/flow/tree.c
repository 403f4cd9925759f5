/*
 * tree.c
 *	  Keeps a treap balanced.  A node's priority is a hash of its address.
 */
#include "postgres.h"

#include "column/hash.h"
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

static void
rotate_up(TreeNode **root, TreeNode *node)
{
	TreeNode *parent = node->parent;
	Side side = parent->child[AFTER] == node;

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
	*node = (TreeNode){.parent = parent};
	*(parent ? &parent->child[side] : root) = node;
	while (node->parent != NULL && priority(node) > priority(node->parent))
		rotate_up(root, node);
}

void
tree_unlink(TreeNode **root, TreeNode *node)
{
	TreeNode *heir;

	while (node->child[BEFORE] != NULL && node->child[AFTER] != NULL)
		rotate_up(root, node->child[priority(node->child[AFTER]) > priority(node->child[BEFORE])]);
	heir = node->child[node->child[BEFORE] == NULL];
	*link_to(root, node) = heir;
	if (heir != NULL)
		heir->parent = node->parent;
}
