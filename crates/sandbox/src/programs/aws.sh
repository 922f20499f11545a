#!/bin/sh
# Version 1 of the AWS CLI ignores AWS_ENDPOINT_URL for some services, such as RDS, and would call the real ones.
set -f
IFS=:
for folder in $PATH; do
  if [ -x "$folder/aws" ] && ! grep -qs 'ignores AWS_ENDPOINT_URL' "$folder/aws"; then
    exec "$folder/aws" --endpoint-url "${AWS_ENDPOINT_URL:?is not set; use the environment of corbel dev env}" "$@"
  fi
done
echo "aws: the AWS CLI is not on the PATH" >&2
exit 127
