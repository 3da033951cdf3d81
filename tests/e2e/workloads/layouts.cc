/* Classes with bases, virtual functions and the library's containers. See layouts.h. */
#include "layouts.h"

#include <algorithm>
#include <memory>
#include <vector>

namespace shop
{

struct Tag {
};

struct Counted : Tag {
    long references = 1;
    char colour = 0;
};

struct Named {
    virtual ~Named() = default;
    virtual long price() const = 0;
    long name_hash = 7;
};

struct Item final : Named, Counted {
    APART long price() const override
    {
        return cents * quantity;
    }
    char grade = 1; /* in the padding of its base */
    long cents = 5;
    int quantity = 2;
    static long made;
};

struct Order {
    long customer;
    double total;
    int lines;
    bool is_paid;
};

template <typename T> struct Slot {
    long generation;
    T value;
};

struct Chain {
    long weight;
    std::unique_ptr<Chain> rest;
};

template <typename T> struct Faulting {
    using value_type = T;
    T *allocate(size_t count)
    {
        return static_cast<T *>(objects("struct shop::Order", sizeof(T), alignof(T), count));
    }
    void deallocate(T *, size_t)
    {
    }
};

using Orders = std::vector<Order, Faulting<Order>>;

APART void place(Orders &orders, size_t length)
{
    for (size_t i = 0; i < length; i++)
        orders.push_back({static_cast<long>(i), 1.5, 1, false});
}

APART double revenue(const Orders &orders)
{
    double sum = 0;
    for (const Order &order : orders)
        sum += order.total;
    return sum;
}

APART void pay(Orders &orders)
{
    for (size_t i = 0; i < orders.size(); i += 3)
        orders[i].is_paid = true;
}

APART long large(const Orders &orders)
{
    return std::count_if(orders.begin(), orders.end(), [](const Order &order) { return order.lines > 1; });
}

APART void grade(const std::vector<Item *> &items)
{
    for (Item *item : items) {
        item->grade++;
        item->references++;
        item->name_hash ^= item->quantity;
    }
}

APART long prices(const std::vector<Item *> &items)
{
    long sum = 0;
    for (size_t i = 0; i < items.size(); i++)
        sum += items[i]->price();
    return sum;
}

template <typename T> APART void fill(Slot<T> *slots, size_t length, T value)
{
    std::for_each(slots, slots + length, [&](Slot<T> &slot) { slot.value = value; });
}

APART long weigh(const Chain &first)
{
    long sum = 0;
    for (const Chain *chain = &first; chain; chain = chain->rest.get())
        sum += chain->weight;
    return sum;
}

} // namespace shop

#pragma GCC diagnostic ignored "-Winvalid-offsetof"

int main()
{
    FIELD(struct shop::Order, customer), FIELD(struct shop::Order, total), FIELD(struct shop::Order, lines);
    FIELD(struct shop::Order, is_paid);
    FIELD(struct shop::Item, name_hash), FIELD(struct shop::Item, references), FIELD(struct shop::Item, colour);
    FIELD(struct shop::Item, grade), FIELD(struct shop::Item, cents), FIELD(struct shop::Item, quantity);
    printf("field;struct shop::Item;_vptr;0;8;0;1\n");
    FIELD(struct shop::Slot<int>, value);
    FIELD(struct shop::Chain, weight), FIELD(struct shop::Chain, rest);

    shop::Orders orders;
    orders.reserve(count * 512);
    shop::place(orders, count * 512);
    forget_pages(), sink = static_cast<long>(shop::revenue(orders));
    forget_pages(), shop::pay(orders);
    forget_pages(), sink = shop::large(orders);

    std::vector<shop::Item *> items;
    for (size_t i = 0; i < count; i++)
        items.push_back(new (OBJECTS(struct shop::Item, 1)) shop::Item);
    forget_pages(), shop::grade(items);
    forget_pages(), sink = shop::prices(items);

    shop::fill(static_cast<shop::Slot<int> *>(OBJECTS(struct shop::Slot<int>, count * 256)), count * 256, 3);

    shop::Chain *chain = nullptr;
    for (size_t i = 0; i < count; i++)
        chain = new (OBJECTS(struct shop::Chain, 1)) shop::Chain{1, std::unique_ptr<shop::Chain>(chain)};
    forget_pages(), sink = shop::weigh(*chain);
}
