/* Stands in for <endian.h>, <byteswap.h>, <arpa/inet.h> and <netinet/in.h>. Both targets are
 * little-endian. It may be included again after the system's own. */

#define __LITTLE_ENDIAN 1234
#define __BIG_ENDIAN 4321
#define __BYTE_ORDER __LITTLE_ENDIAN
#define LITTLE_ENDIAN __LITTLE_ENDIAN
#define BIG_ENDIAN __BIG_ENDIAN
#define BYTE_ORDER __BYTE_ORDER

#define bswap_16(x) ((uint16_t)__builtin_bswap16(x))
#define be16toh(x) bswap_16(x)
#define htobe16(x) bswap_16(x)
#define le16toh(x) ((uint16_t)(x))
#define htole16(x) ((uint16_t)(x))

#define bswap_32(x) ((uint32_t)__builtin_bswap32(x))
#define be32toh(x) bswap_32(x)
#define htobe32(x) bswap_32(x)
#define le32toh(x) ((uint32_t)(x))
#define htole32(x) ((uint32_t)(x))

#define bswap_64(x) ((uint64_t)__builtin_bswap64(x))
#define be64toh(x) bswap_64(x)
#define htobe64(x) bswap_64(x)
#define le64toh(x) ((uint64_t)(x))
#define htole64(x) ((uint64_t)(x))

/* See daemon/compile/headers.c. */
#ifndef STRUCTPIPE_NOT_YET
#undef ntohs
#undef htons
#undef ntohl
#undef htonl
#define ntohs(x) bswap_16(x)
#define htons(x) bswap_16(x)
#define ntohl(x) bswap_32(x)
#define htonl(x) bswap_32(x)
#endif
