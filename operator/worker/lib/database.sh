# shellcheck shell=bash
# Curio's database, under the login that Curio will use.

# The login goes in the environment, because any process can read another's arguments.
query() {
  local hosts name user password
  hosts=$(database_hosts)
  read_setting name yugabyte CURIO_DB_NAME CURIO_HARMONYDB_NAME
  read_setting user yugabyte CURIO_DB_USER CURIO_HARMONYDB_USERNAME
  read_setting password yugabyte CURIO_DB_PASSWORD CURIO_HARMONYDB_PASSWORD
  PGHOST=${hosts//[[:space:]]/} PGPORT=$(database_port) \
    PGDATABASE=$name PGUSER=$user PGPASSWORD=$password \
    PGSSLMODE=disable PGGSSENCMODE=disable PGCONNECT_TIMEOUT=10 \
    timeout 60 psql --no-psqlrc --no-password --no-align --tuples-only --field-separator=' ' \
    --set=ON_ERROR_STOP=1 2>&1
}

database_hosts() {
  setting 127.0.0.1 CURIO_DB_HOST CURIO_HARMONYDB_HOSTS
}

database_port() {
  setting 5433 CURIO_DB_PORT CURIO_HARMONYDB_PORT
}

# Lines of `lacks RIGHT`, `secret LAYER SECRET` and `path ID URL`. Each start of Curio issues
# CREATE SCHEMA and CREATE TABLE, which need their rights even though both exist.
read_database() {
  query <<'SQL'
SELECT 'lacks', 'CREATE on the database'
  WHERE NOT has_database_privilege(current_database(), 'CREATE');
SELECT 'lacks', 'CREATE on the schema curio' WHERE NOT has_schema_privilege('curio', 'CREATE');
SELECT 'secret', title,
    substring(config FROM '(?in)^[^#]*StorageRPCSecret\s*=\s*["'']([A-Za-z0-9+/=]+)')
  FROM curio.harmony_config WHERE title !~ '\s';
SELECT 'path', regexp_replace(storage_id, '[^!-~]', '?', 'g'), regexp_replace(url, '[^!-~]', '?', 'g')
  FROM curio.storage_path, unnest(string_to_array(urls, ',')) AS url
  WHERE url <> '' ORDER BY url;
SQL
}

# In our own words, because psql's name the user, which may come from a Secret.
database_complaint() {
  case $1 in
    *'password authentication failed'* | *'no password supplied'*)
      echo "the database refuses the login: check CURIO_DB_USER and CURIO_DB_PASSWORD" ;;
    *FATAL:*'does not exist'*)
      echo "the database refuses the login: check CURIO_DB_NAME and CURIO_DB_USER" ;;
    *'FATAL:  terminating'* | *'FATAL:  the database system is'*) database_silent ;;
    *FATAL:*) echo "the database refuses the login: its own log says why" ;;
    *ERROR:*'permission denied'*)
      echo "the database refuses the role: it may not read storage_path and harmony_config" ;;
    *ERROR:*) echo "the database refuses to list the storage paths: check CURIO_DB_NAME" ;;
    *) database_silent ;;
  esac
}

database_silent() {
  echo "the cluster does not answer at its database, so the storage paths are unknown"
}
