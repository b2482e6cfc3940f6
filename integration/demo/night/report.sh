set -e
sh night/pages.sh
echo 'The report is complete.'
