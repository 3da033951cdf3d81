/* The writer of the kernel's rule cache ("abi/cache.h"). It needs only memory, so it works without a kernel too. */
#pragma once

#include "abi/cache.h"
#include "unwind/module.h"

struct rule_cache;

/* The memory starts out zeroed, and outlives the writer. */
struct rule_cache_memory {
    struct cache_directory *directory;
    struct cache_set *sets;
    struct space_table *tables; /* SPACE_TABLES */
    uint32_t set_count;         /* a power of 2, up to CACHE_SETS */
};

MUST_CHECK struct error *rule_cache_create(struct rule_cache_memory memory, struct rule_cache **ret);
void rule_cache_destroy(struct rule_cache *cache);
DEFINE_CLEANUP(struct rule_cache, rule_cache_destroy)

enum rule_presence {
    RULE_ABSENT,   /* its block was never put in, or has been evicted */
    RULE_UNUSABLE, /* its block is there, and says RULE_MISS */
    RULE_PRESENT,
};

enum rule_presence rule_cache_lookup(const struct rule_cache *cache, uint32_t file_id, uint64_t elf_vaddr);

/* Whether the block that holds `elf_vaddr` can be put in without evicting another. */
bool rule_cache_has_room(const struct rule_cache *cache, uint32_t file_id, uint64_t elf_vaddr);

enum install_mode {
    INSTALL_ALWAYS,
    INSTALL_WHERE_FREE, /* for code that has not been seen to run, which must not evict code that has */
};

/* Puts in the whole blocks from the first row's address, which starts a block, up to `end_elf_vaddr`. */
void rule_cache_install(struct rule_cache *cache, uint32_t file_id, const struct rule_row *rows, size_t count,
                        uint64_t end_elf_vaddr, enum install_mode mode);

/* Frees the blocks of these files, and sorts their ids. It reads through the whole cache. */
void rule_cache_remove_files(struct rule_cache *cache, uint32_t *file_ids, size_t count);

/* An address space at one moment; the fields are those of struct space_table. */
struct space_snapshot {
    uint64_t space_id, exec_pages, valid_ns;
    size_t count;
    struct space_mapping mappings[SPACE_MAPPINGS];
};

/* Whether the kernel has a table for this space, made at this `exec_pages`, that holds `address`. */
bool rule_cache_knows_mapping(const struct rule_cache *cache, uint64_t space_id, uint64_t exec_pages, uint64_t address);

void rule_cache_publish(struct rule_cache *cache, const struct space_snapshot *snapshot);

/* Until the next publication, every sample of the space is a miss. */
void rule_cache_withdraw(struct rule_cache *cache, uint64_t space_id);
void rule_cache_withdraw_all(struct rule_cache *cache);
