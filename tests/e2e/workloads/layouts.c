/* Lists, trees, tables and arrays of structures, used as programs use them. See layouts.h. */
#include "layouts.h"

struct node {
    long key;
    char label[40];
    struct node *next;
    int hits;
    short kind;
    double score;
};

struct tree {
    struct tree *left, *right;
    long key;
    int height;
    long visits;
};

struct vec {
    float x, y, z;
};

typedef struct {
    int id;
    struct vec position, velocity;
    double mass;
    struct {
        long born, died;
    } life;
} particle;

struct link {
    struct link *next, *previous;
};

struct task {
    long pid;
    char state;
    struct link queue;
    long runtime;
};

struct entry {
    unsigned hash;
    long value;
    struct entry *chain;
};

struct bucket {
    long uses;
    struct entry *first;
    int lock;
};

struct table {
    size_t mask;
    struct bucket *buckets;
};

struct ring {
    size_t head;
    struct {
        long time;
        int code, detail;
        long source;
    } events[];
};

struct histogram {
    long total;
    int low[2048], high[2048];
};

struct packet {
    long sequence;
    unsigned char version : 3, urgent : 1;
    unsigned char : 0;
    unsigned char port;
    union {
        long number;
        double real;
    } value;
    long checksum;
};

struct counter {
    long calls, errors, bytes;
};

struct row {
    int width;
    long cells[7];
};

static struct counter counters[4096];

APART struct node *list_build(size_t length)
{
    struct node *head = NULL;
    for (size_t i = 0; i < length; i++) {
        struct node *node = OBJECTS(struct node, 1);
        node->key = (long)i;
        node->next = head;
        node->score = 0.5;
        head = node;
    }
    return head;
}

APART long list_walk(struct node *head)
{
    long sum = 0;
    for (struct node *node = head; node; node = node->next) {
        if (node->key & 1)
            node->hits++;
        sum += node->kind + node->label[node->key % 40];
    }
    return sum;
}

APART long list_skip(struct node *head)
{
    long sum = 0;
    for (; head && head->next && head->next->next; head = head->next->next)
        sum += (long)head->next->next->score;
    return sum;
}

APART struct tree *tree_insert(struct tree *tree, long key)
{
    if (!tree) {
        tree = OBJECTS(struct tree, 1);
        tree->key = key;
        tree->height = 1;
    } else if (key < tree->key) {
        tree->left = tree_insert(tree->left, key);
    } else {
        tree->right = tree_insert(tree->right, key);
    }
    return tree;
}

APART long tree_visit(struct tree *tree)
{
    return tree ? tree->visits++ + tree_visit(tree->left) + tree->height + tree_visit(tree->right) : 0;
}

static inline void vec_add(struct vec *to, const struct vec *step)
{
    to->x += step->x;
    to->z += step->z;
}

APART void particles_move(particle *particles, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        vec_add(&particles[i].position, &particles[i].velocity);
        particles[i].life.died++;
    }
}

APART double particles_pick(const particle *particles, size_t length)
{
    double sum = 0;
    for (size_t i = 0; i < length; i += 97)
        sum += particles[i * 7919 % length].mass;
    return sum;
}

APART void particles_number(particle *particles, int length)
{
    while (length--)
        particles[length].id = length;
}

APART void tasks_build(struct link *queue, size_t length)
{
    queue->next = queue;
    for (size_t i = 0; i < length; i++) {
        struct task *task = OBJECTS(struct task, 1);
        task->pid = (long)i;
        task->queue.next = queue->next;
        queue->next = &task->queue;
    }
}

APART long tasks_run(struct link *queue)
{
    long sum = 0;
    for (struct link *link = queue->next; link != queue; link = link->next) {
        struct task *task = (struct task *)((char *)link - offsetof(struct task, queue));
        sum += task->pid + task->runtime++;
    }
    return sum;
}

APART void table_put(struct table *table, unsigned hash)
{
    struct entry *entry = OBJECTS(struct entry, 1);
    entry->hash = hash;
    entry->chain = table->buckets[hash & table->mask].first;
    table->buckets[hash & table->mask].first = entry;
}

APART long table_get(struct table *table, unsigned hash)
{
    table->buckets[hash & table->mask].uses++;
    for (struct entry *entry = table->buckets[hash & table->mask].first; entry; entry = entry->chain) {
        if (entry->hash == hash)
            return entry->value;
    }
    return 0;
}

APART void ring_add(struct ring *ring, int detail)
{
    ring->events[ring->head++].detail = detail;
}

APART void histogram_add(struct histogram *histogram, size_t value)
{
    histogram->high[value]++;
}

/* The offset of the operand lies in `low`. */
APART void histogram_add_below(struct histogram *histogram, size_t value)
{
    histogram->high[value - 1]++;
}

APART void packets_change(struct packet *packets, size_t length, int how)
{
    for (struct packet *packet = packets; packet < packets + length; packet++) {
        switch ((packet - packets + how) % 6) {
        case 0:
            packet->urgent = 1;
            break;
        case 1:
            packet->value.real = 1.5;
            break;
        case 2:
            packet->checksum ^= how;
            break;
        case 3:
            packet->port++;
            break;
        case 4:
            packet->sequence += 3;
            break;
        }
    }
}

APART void rows_fill(struct row *rows, size_t length, size_t column)
{
    for (size_t i = 0; i < length; i++)
        rows[i].cells[(column + i) % 7] = (long)i;
}

APART void counters_add(size_t length)
{
    for (size_t i = 0; i < length; i++)
        counters[i].errors += (long)i;
}

/* Below all that has been used so far, so its pages are new. */
APART long on_the_stack(size_t length)
{
    volatile struct vec points[16384];
    for (size_t i = 0; i < length; i++)
        points[i].y = 1;
    describe("struct vec", (const void *)points, sizeof(struct vec), length);
    return (long)points[length / 2].y;
}

static void describe_fields(void)
{
    FIELD(struct node, key), FIELDS(struct node, "label[]", label, 0, 1), FIELD(struct node, next);
    FIELD(struct node, hits), FIELD(struct node, kind), FIELD(struct node, score);
    FIELD(struct tree, left), FIELD(struct tree, right), FIELD(struct tree, key), FIELD(struct tree, height);
    FIELD(struct tree, visits);
    FIELD(particle, id), FIELD(particle, position.x), FIELD(particle, position.z), FIELD(particle, velocity.x);
    FIELD(particle, velocity.z), FIELD(particle, mass), FIELD(particle, life.died);
    FIELD(struct task, pid), FIELD(struct task, queue.next), FIELD(struct task, runtime);
    FIELD(struct entry, hash), FIELD(struct entry, value), FIELD(struct entry, chain);
    FIELD(struct bucket, uses), FIELD(struct bucket, first);
    FIELD(struct ring, head), FIELDS(struct ring, "events[].detail", events[0].detail, 24, COUNT * 128);
    FIELDS(struct histogram, "high[]", high, 0, 1);
    FIELD(struct packet, sequence), FIELD(struct packet, port), FIELD(struct packet, value);
    FIELD(struct packet, checksum), printf("field;struct packet;version..urgent;8;1;0;1\n");
    FIELDS(struct row, "cells[]", cells, 0, 1);
    FIELD(struct counter, errors), FIELD(struct vec, y);
}

int main(void)
{
    describe_fields();
    struct node *list = list_build(count);
    forget_pages(), sink = list_walk(list);
    forget_pages(), sink = list_skip(list);

    struct tree *tree = NULL;
    for (size_t i = 0; i < count; i++)
        tree = tree_insert(tree, (long)(i * 37 % count));
    forget_pages(), sink = tree_visit(tree);

    particle *particles = OBJECTS(particle, count * 256);
    particles_number(particles, (int)count * 64);
    forget_pages(), particles_move(particles, count * 256);
    forget_pages(), sink = (long)particles_pick(particles, count * 256);

    struct link queue;
    tasks_build(&queue, count);
    forget_pages(), sink = tasks_run(&queue);

    struct table table = {16383, OBJECTS(struct bucket, 16384)};
    for (unsigned i = 0; i < count; i++)
        table_put(&table, i * 2654435761U);
    forget_pages();
    for (unsigned i = 0; i < count; i++)
        sink = table_get(&table, i * 2654435761U);

    struct ring *ring = objects("struct ring", 8 + COUNT * 128 * 24, 8, 1);
    for (size_t i = 0; i < count * 128; i++)
        ring_add(ring, 1);
    for (size_t i = 0; i < count; i++)
        (i % 4 ? histogram_add : histogram_add_below)(OBJECTS(struct histogram, 1), i + 1);

    packets_change(OBJECTS(struct packet, count * 256), count * 256, (int)count);
    rows_fill(OBJECTS(struct row, count * 64), count * 64, count);
    describe("struct counter", counters, sizeof(*counters), 4096);
    counters_add(count * 64);
    sink = on_the_stack(count * 256);
}
