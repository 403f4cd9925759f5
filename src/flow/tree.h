/*
 * tree.h
 *	  A treap whose nodes are part of what they order.  PostgreSQL's rbtree
 *	  moves data between nodes, and cannot step from one to its neighbours.
 */
#ifndef WEIR_TREE_H
#define WEIR_TREE_H

typedef enum Side
{
	BEFORE,
	AFTER
} Side;

typedef struct TreeNode
{
	struct TreeNode *child[2];
	struct TreeNode *parent;
	int64 weight; /* of the node and all below it */
} TreeNode;

/* Puts the node where a search ended: on that side of "parent", or at the root if that is NULL */
extern void tree_link(TreeNode **root, TreeNode *parent, Side side, TreeNode *node);
extern void tree_unlink(TreeNode **root, TreeNode *node);

/* A node weighs nothing when it is linked, and must weigh nothing again when it is unlinked. */
extern void tree_add_weight(TreeNode *node, int64 weight);

/* The first node at which the weights so far add up to more than "weight" */
extern const TreeNode *tree_select(const TreeNode *root, int64 weight);

static inline TreeNode *
tree_end(TreeNode *node, Side side)
{
	while (node != NULL && node->child[side] != NULL)
		node = node->child[side];
	return node;
}

static inline TreeNode *
tree_step(const TreeNode *node, Side side)
{
	if (node->child[side] != NULL)
		return tree_end(node->child[side], !side);
	while (node->parent != NULL && node->parent->child[side] == node)
		node = node->parent;
	return node->parent;
}

#endif
