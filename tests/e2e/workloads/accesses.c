/*
 * Never run. Above each function is what its instructions must be attributed to, as "TYPE: FIELD", and nothing else may
 * be. What ends in "?" is right too, but some compilers leave too little to find it by. It needs no C library.
 */
#define APART __attribute__((noinline))

struct link {
    struct link *next, *previous;
};

struct point {
    int x, y;
};

struct body {
    long id;
    struct point at;
    struct body *parent;
    char name[20];
    short flags;
    struct link peers;
};

struct pair {
    long first[32], second[32];
};

struct header {
    long length;
};

struct old_style {
    int count, items[1];
};

struct grid {
    long cells_used;
    struct point cells[8][16];
};

struct bits {
    unsigned char low : 3, middle : 2;
    long apart;
    unsigned char alone : 6;
    union {
        int whole;
        float part;
    };
};

struct spare {
    struct spare *next_spare;
    long size;
};

struct body bodies[100];
struct body *volatile favourite;
long total;

void *obtain(void);
void use(void *);

/* body: parent; body: at.y */
int chase(struct body *body)
{
    return body->parent->parent->at.y;
}

/* body: flags */
int by_index(struct body *array, int index)
{
    return array[index].flags;
}

/* body: name[] */
int within(struct body *array, long index, long letter)
{
    return array[index].name[letter];
}

/* grid: cells[][].y */
int two_indexes(struct grid *grid, long row, long column)
{
    return grid->cells[row][column].y;
}

/* body: id */
long stride(const struct body *array, long count)
{
    long sum = 0;
    for (long i = 0; i < count; i++)
        sum ^= array[i].id + sum * 3;
    return sum;
}

/* body: at.x; long: total */
void global(long index)
{
    total += bodies[index].at.x;
}

/* body *: favourite; body: id */
long global_pointer(void)
{
    return favourite->id;
}

/* body: flags; body: id */
long local(void)
{
    struct body body;
    body.flags = 1;
    use(&body);
    return body.id;
}

/* body: at.y; body: id */
long aligned_local(void)
{
    _Alignas(128) struct body body;
    body.at.y = 1;
    use(&body);
    return body.id;
}

/* body: parent */
APART struct body *parent_of(struct body *body)
{
    use(0);
    return body->parent;
}

/* body: flags */
int result(struct body *body)
{
    return parent_of(body)->flags;
}

/* body: flags; body: parent */
void allocated(struct body *child)
{
    void *memory = obtain();
    ((struct body *)memory)->flags = 2;
    child->parent = memory;
}

/* body: id; body: at.x; body: at.y; body: flags; body: parent */
long cases(struct body *body, int which)
{
    struct body *parent = body->parent;
    switch (which) {
    case 0:
        return body->id;
    case 1:
        return body->parent->at.x;
    case 2:
        return body->parent->at.y * 7;
    case 3:
        return body->parent->flags;
    case 4:
        return (long)parent;
    default:
        return 0;
    }
}

/* bits: low..middle */
int shared_byte(struct bits *bits)
{
    return bits->middle;
}

/* bits: alone */
int own_byte(struct bits *bits)
{
    return bits->alone;
}

/* bits: part|whole */
int either(struct bits *bits)
{
    return bits->whole;
}

/* link: next..previous?; link: next?; link: previous? */
void both(struct link *to, const struct link *from)
{
    *to = *from;
}

/* body: id? */
long container(struct link *peers)
{
    return ((struct body *)((char *)peers - __builtin_offsetof(struct body, peers)))->id;
}

/* */
long derived(struct point *base)
{
    return ((struct body *)base)->flags;
}

/* */
long payload(struct header *header, long index)
{
    return ((long *)(header + 1))[index];
}

/* old_style: items[]? */
int runs_on(struct old_style *list, long index)
{
    return ((volatile int *)list->items)[2 * index + 1];
}

/* pair: second[]? */
long before(struct pair *pair, long index)
{
    return pair->second[index - 1];
}

/* pair: first[]? */
long backwards(struct pair *pair, long index)
{
    return pair->first[32 - index];
}

/* pair: second[]? */
long shifted(struct pair *pair, long letter)
{
    return pair->second[letter - 30];
}

/* pair: first[]?; pair: second[]? */
long chosen(struct pair *pair, int which)
{
    return *(which ? pair->first : pair->second);
}

/* */
long by_offset(struct body *body, long offset)
{
    return *(long *)((char *)body + offset);
}

/* */
long raw(char *bytes)
{
    return ((struct body *)bytes)->id;
}

/* spare *: ; spare: next_spare; body: at.x? */
void reused(struct spare **spares)
{
    struct spare *spare = *spares;
    *spares = spare->next_spare;
    struct body *body = (struct body *)spare;
    body->at.x = 1;
    use(body);
}
