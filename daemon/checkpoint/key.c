#include "checkpoint/key.h"

#include "base/memory.h"

struct layout *key_layout_create(const struct keeping *keeping)
{
	if (keeping->key_count == 0)
		return NULL;
	struct layout *key = memory_alloc(1, sizeof(*key));
	*key = (struct layout){LAYOUT_STRUCT,
			       .fields = memory_alloc(keeping->key_count, sizeof(*key->fields)),
			       .field_count = keeping->key_count};
	for (size_t i = 0; i < keeping->key_count; i++) {
		struct layout *type = layout_copy(keeping->keys[i].place.type);
		type->is_big_endian = false;
		key->fields[i] = (struct layout_field){memory_strdup(keeping->keys[i].path), type,
						       .offset = key->size};
		key->size += type->size;
	}
	return key;
}

static bool map_field(struct key_map *map, const struct layout_field *field, size_t key_size)
{
	const struct layout *type = field->type;
	bool is_text = type->kind == LAYOUT_ARRAY && type->element->size == 1;
	if (field->offset != map->size || field->bit_width != 0 || type->is_big_endian ||
	    (is_text ? type->element : type)->kind > LAYOUT_UNSIGNED)
		return false;
	for (size_t i = 0; i < type->size; i++, map->size++) {
		size_t rank = field->offset + (is_text ? i : type->size - 1 - i);
		size_t after = key_size - 1 - rank;
		map->place[map->size] =
			(uint8_t)(8 * (map->label_words - 1 - after / 8) + after % 8);
		map->flip[map->size] =
			type->kind == LAYOUT_SIGNED && i + 1 == type->size ? 0x80 : 0;
	}
	return true;
}

bool key_map_init(struct key_map *map, const struct layout *key)
{
	*map = (struct key_map){.label_words = 1};
	if (key == NULL)
		return true;
	if (key->kind != LAYOUT_STRUCT || key->size > KEEPING_MAX_KEY_BYTES)
		return false;
	map->label_words += howmany(key->size, 8);
	for (size_t i = 0; i < key->field_count; i++) {
		if (!map_field(map, &key->fields[i], key->size))
			return false;
	}
	return map->size == key->size;
}

void key_from_label(const struct key_map *map, const uint64_t *label, unsigned char *key)
{
	for (size_t i = 0; i < map->size; i++)
		key[i] = ((const unsigned char *)label)[map->place[i]] ^ map->flip[i];
}

void key_to_label(const struct key_map *map, const unsigned char *key, uint64_t *label)
{
	memset(label + 1, 0, (map->label_words - 1) * sizeof(*label));
	for (size_t i = 0; i < map->size; i++)
		((unsigned char *)label)[map->place[i]] = key[i] ^ map->flip[i];
}
