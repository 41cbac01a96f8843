#include "engine/orders.h"

void orders_init(struct orders *orders)
{
	pthread_mutex_init(&orders->lock, NULL);
	LIST_INIT(&orders->open);
}

void orders_finish(struct orders *orders)
{
	REQUIRE(LIST_EMPTY(&orders->open));
	pthread_mutex_destroy(&orders->lock);
}

int orders_open(struct orders *orders, struct backend *backend, const struct transform *transform,
		struct image *image, struct order **opened, struct error *error)
{
	struct order *order = order_create(transform, backend->passes);
	if (order == NULL)
		return error_set(error, ENOMEM, "no memory for what the steps keep");
	if (image != NULL)
		order_restore(order, &transform->plan, image);
	pthread_mutex_lock(&orders->lock);
	LIST_INSERT_HEAD(&orders->open, order, link);
	pthread_mutex_unlock(&orders->lock);
	int rc = backend->ops->equip != NULL
			 ? backend->ops->equip(backend, &transform->plan, order, error)
			 : 0;
	if (rc == 0)
		*opened = order;
	else
		orders_close(orders, backend, order);
	return rc;
}

void orders_close(struct orders *orders, struct backend *backend, struct order *order)
{
	pthread_mutex_lock(&orders->lock);
	LIST_REMOVE(order, link);
	pthread_mutex_unlock(&orders->lock);
	if (backend->ops->strip != NULL)
		backend->ops->strip(backend, order);
	order_destroy(order);
}

size_t orders_incomplete(struct orders *orders, const struct plan *plan, size_t group)
{
	size_t records = 0;
	const struct order *order = NULL;
	pthread_mutex_lock(&orders->lock);
	LIST_FOREACH(order, &orders->open, link)
		records += order_incomplete(order, plan, &plan->groups[group]);
	pthread_mutex_unlock(&orders->lock);
	return records;
}

const struct store_gauges *orders_gauges(struct orders *orders, size_t group)
{
	size_t entries = 0, open_panes = 0;
	int64_t latest = NO_TIME, first_open = INT64_MIN;
	int cpu_reason = CPU_NO_REASON;
	const struct order *order = NULL;
	pthread_mutex_lock(&orders->lock);
	LIST_FOREACH(order, &orders->open, link) {
		const struct store_gauges *own = &order->stores[group]->gauges;
		entries += own->entries;
		open_panes += own->open_panes;
		cpu_reason = MAX(cpu_reason, own->cpu_reason);
		if (own->latest != NO_TIME && (latest == NO_TIME || own->latest < latest)) {
			latest = own->latest;
			first_open = own->first_open;
		}
	}
	pthread_mutex_unlock(&orders->lock);
	orders->sum = (struct store_gauges){entries, open_panes, latest, first_open, cpu_reason};
	return &orders->sum;
}
